// The layers that are one operator.
#include <backplane/nn/init.hpp>
#include <backplane/nn/layers.hpp>
#include <backplane/ops.hpp>

#include "checks.hpp"

namespace backplane::nn {
namespace {

Tensor uniform_for_fan_in(Dims shape, Dims inputs) {
  const double bound = 1 / std::sqrt(std::max<int64_t>(inputs.product(), 1));
  return init::uniform(empty(shape), -bound, bound);
}

Tensor first_weight(const char* who, Dims shape) {
  host::require_at_least(who, "outputs", shape[0], 0);
  host::require_at_least(who, "inputs", shape[1], 0);
  return uniform_for_fan_in(shape, shape.from(1));
}

Tensor first_bias(const Tensor& weight, bool wanted) {
  return wanted ? uniform_for_fan_in({weight.size(0)}, weight.shape().from(1)) : Tensor();
}

Shape kernels_shape(int64_t inputs, int64_t outputs, Size2d kernel, const Conv2dOptions& options) {
  host::require_at_least("Conv2d", "kernel", std::ranges::min(kernel), 1);
  host::require_at_least("Conv2d", "stride", std::ranges::min(options.stride), 1);
  host::require_at_least("Conv2d", "padding", std::ranges::min(options.padding), 0);
  host::require_at_least("Conv2d", "dilation", std::ranges::min(options.dilation), 1);
  require(options.groups > 0 && inputs % options.groups == 0 && outputs % options.groups == 0, "Conv2d: ", inputs,
          " inputs and ", outputs, " outputs do not divide into ", options.groups, " groups");
  return {outputs, inputs / options.groups, kernel[0], kernel[1]};
}

Tensor first_slopes(int64_t channels, double slope) {
  host::require_at_least("PReLU", "channels", channels, 0);
  return full({channels}, slope, float32);
}

}  // namespace

Linear::Linear(int64_t inputs, int64_t outputs, const LinearOptions& options)
    : weight(add_parameter("weight", first_weight("Linear", {outputs, inputs}))),
      bias(add_parameter("bias", first_bias(weight, options.bias))) {}

Tensor Linear::forward(Tensor x) const { return linear(std::move(x), weight, bias); }

Conv2d::Conv2d(int64_t inputs, int64_t outputs, Size2d kernel, const Conv2dOptions& options)
    : weight(add_parameter("weight", first_weight("Conv2d", kernels_shape(inputs, outputs, kernel, options)))),
      bias(add_parameter("bias", first_bias(weight, options.bias))),
      options_(options) {}

Tensor Conv2d::forward(Tensor x) const {
  return conv2d(std::move(x), weight, bias, options_.stride, options_.padding, options_.dilation, options_.groups);
}

Embedding::Embedding(int64_t count, int64_t features)
    : weight(add_parameter("weight", init::normal(empty({count, features})))) {}

Tensor Embedding::forward(Tensor indices) const { return embedding(indices, weight); }

PReLU::PReLU(int64_t channels, double first_slope)
    : weight(add_parameter("weight", first_slopes(channels, first_slope))) {}

Tensor PReLU::forward(Tensor x) const { return prelu(std::move(x), weight); }

Dropout::Dropout(double p) : p_(p) { host::require_in_unit_interval("Dropout", "p", p); }

Tensor Dropout::forward(Tensor x) const {
  if (!is_training() || p_ == 0) return x;
  return dropout(std::move(x), p_, static_cast<int64_t>(api().next_random() >> 1));
}

}  // namespace backplane::nn
