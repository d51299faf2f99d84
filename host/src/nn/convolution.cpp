#include <backplane/nn/convolution.hpp>
#include <backplane/ops.hpp>

#include "checks.hpp"
#include "nn/fan_in.hpp"

namespace backplane::nn {
namespace {

/// What both kinds of layer check, and the weight that they then start with.
struct Kernels {
  bool is_transposed;
  int64_t inputs;
  int64_t outputs;
  Dims size;

  std::string layer() const { return message(is_transposed ? "ConvTranspose" : "Conv", size.rank(), 'd'); }

  Tensor first_weight(Dims stride, Dims padding, Dims dilation, int64_t groups) const {
    const std::string who = layer();
    host::require_at_least(who, "inputs", inputs, 0);
    host::require_at_least(who, "outputs", outputs, 0);
    host::require_at_least(who, "kernel", std::ranges::min(size), 1);
    host::require_at_least(who, "stride", std::ranges::min(stride), 1);
    host::require_at_least(who, "padding", std::ranges::min(padding), 0);
    host::require_at_least(who, "dilation", std::ranges::min(dilation), 1);
    require(groups > 0 && inputs % groups == 0 && outputs % groups == 0, who, ": ", inputs, " inputs and ", outputs,
            " outputs do not divide into ", groups, " groups");
    Shape shape = is_transposed ? Shape{inputs, outputs / groups} : Shape{outputs, inputs / groups};
    shape.append(size);
    return host::uniform_for_fan_in(shape, shape);
  }
};

template <class Size>
Tensor first_kernels(const Kernels& kernels, const ConvOptions<Size>& options) {
  const std::string name = options.padding.name.value_or("valid");
  require(name == "valid" || name == "same", kernels.layer(),
          R"(: padding must be numbers, "same" or "valid", but is ")", name, '"');
  require(name != "same" || std::ranges::max(options.stride) <= 1, kernels.layer(),
          R"(: padding "same" needs a stride of 1, but it is )", Dims(options.stride));
  return kernels.first_weight(options.stride, options.padding, options.dilation, options.groups);
}

template <class Size>
Tensor first_kernels(const Kernels& kernels, const ConvTransposeOptions<Size>& options) {
  host::require_at_least(kernels.layer(), "output_padding", std::ranges::min(options.output_padding), 0);
  return kernels.first_weight(options.stride, options.padding, options.dilation, options.groups);
}

}  // namespace

template <class Size>
Conv<Size>::Conv(int64_t inputs, int64_t outputs, Size kernel, const ConvOptions<Size>& options)
    : weight(add_parameter("weight", first_kernels({/*is_transposed=*/false, inputs, outputs, kernel}, options))),
      bias(add_parameter("bias", host::first_bias(outputs, weight, options.bias))),
      options_(options) {}

template <class Size>
Tensor Conv<Size>::forward(Tensor x) const {
  const auto& [stride, padding, dilation, groups, has_bias] = options_;
  return std::array{conv1d, conv2d, conv3d}[stride.size() - 1](std::move(x), weight, bias, stride,
                                                               OrString<Dims>{padding, padding.name}, dilation, groups);
}

template <class Size>
ConvTranspose<Size>::ConvTranspose(int64_t inputs, int64_t outputs, Size kernel,
                                   const ConvTransposeOptions<Size>& options)
    : weight(add_parameter("weight", first_kernels({/*is_transposed=*/true, inputs, outputs, kernel}, options))),
      bias(add_parameter("bias", host::first_bias(outputs, weight, options.bias))),
      options_(options) {}

template <class Size>
Tensor ConvTranspose<Size>::forward(Tensor x) const {
  const auto& [stride, padding, output_padding, groups, has_bias, dilation] = options_;
  return std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[stride.size() - 1](
      std::move(x), weight, bias, stride, padding, output_padding, groups, dilation);
}

template class Conv<Size1d>;
template class Conv<Size2d>;
template class Conv<Size3d>;
template class ConvTranspose<Size1d>;
template class ConvTranspose<Size2d>;
template class ConvTranspose<Size3d>;

}  // namespace backplane::nn
