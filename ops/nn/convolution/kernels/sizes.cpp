#include "nn/convolution/kernels/sizes.hpp"

namespace backplane::kernels {
namespace {

/// `channels` names the weight's first two dims.
Dims kernel_size_of(int64_t rank, Dims weight, const char* channels) {
  require(weight.rank() == rank + 2, "weight must be [", channels, ", ", window_dim_names(rank), "], but is ", weight);
  return weight.last(rank);
}

Convolution convolution_with(const Window& window, Dims x, Dims weight, int64_t groups) {
  require(groups >= 1, "groups must be at least 1, but is ", groups);
  require(weight[0] >= groups && weight[0] % groups == 0, "weight is ", weight, ", and its first ", weight[0],
          " channels do not divide into ", groups, " groups");
  const bool is_batched = x.rank() == weight.rank();
  return {window, is_batched, is_batched ? x[0] : 1, groups, weight[1], weight[0] / groups, weight.from(1).product()};
}

Window window_with_named_padding(int64_t rank, Dims x, WindowSettings settings, std::string_view name) {
  static constexpr std::array<int64_t, 1> none{0};
  settings.padding = none;
  if (name == "valid") return sliding_window(rank, x, settings);
  require(name == "same", R"(padding must be numbers, "same" or "valid", but is ")", name, '"');
  Window window(rank, x, settings);
  for (int64_t dim = 0; dim < rank; ++dim) {
    WindowAxis& axis = window.axis(dim);
    require(axis.stride == 1, R"(padding "same" needs a stride of 1, but it is )", settings.stride);
    require(axis.span() <= INT64_MAX - axis.input, "dilation ", settings.dilation, " is too large");
    // An odd element of padding goes at the end.
    axis.padding = axis.span() / 2;
  }
  return window;
}

Shape shape_with_channels(const Convolution& conv, int64_t channels, int64_t WindowAxis::*size) {
  Shape shape = Dims{conv.images, conv.groups * channels}.last(conv.is_batched ? 2 : 1);
  shape.append(conv.window.each(size));
  return shape;
}

}  // namespace

Convolution Convolution::of(int64_t rank, Dims x, Dims weight, Dims stride, OrString<Dims> padding, Dims dilation,
                            int64_t groups) {
  const WindowSettings settings{kernel_size_of(rank, weight, "out, in / groups"), stride, padding.value, dilation};
  const Convolution conv =
      convolution_with(padding.string ? window_with_named_padding(rank, x, settings, *padding.string)
                                      : sliding_window(rank, x, settings),
                       x, weight, groups);
  const int64_t channels = x.last(rank + 1)[0];
  require(channels % groups == 0 && channels / groups == conv.in, "x is ", x, " and weight is ", weight,
          ", but x must have ", conv.in, " channels in each of ", groups, " groups");
  return conv;
}

Convolution Convolution::transposed(int64_t rank, Dims x, Dims weight, Dims stride, Dims padding, Dims output_padding,
                                    Dims dilation, int64_t groups) {
  Window window(rank, x, {kernel_size_of(rank, weight, "in, out / groups"), stride, padding, dilation});
  for (int64_t dim = 0; dim < rank; ++dim) {
    WindowAxis& axis = window.axis(dim);
    const int64_t extra = window_setting("output_padding", output_padding, rank, dim, 0);
    require(extra < std::max(axis.stride, axis.dilation),
            "output_padding must be below the stride or the dilation, but they are ", output_padding, ", ", stride,
            " and ", dilation);
    int64_t padded = 0;
    require(!__builtin_mul_overflow(axis.output - 1, axis.stride, &padded) &&
                !__builtin_add_overflow(padded, axis.span(), &padded) &&
                !__builtin_add_overflow(padded, extra + 1, &padded),
            "with stride ", stride, " and dilation ", dilation, " the result is too large");
    axis.input = padded - 2 * axis.padding;
    require(axis.input > 0, "padding ", padding, " leaves no result, since x is ", x, " and weight is ", weight);
  }
  require(x.last(rank + 1)[0] == weight[0], "x is ", x, " and weight is ", weight, ", but x must have ", weight[0],
          " channels");
  return convolution_with(window, x, weight, groups);
}

Convolution Convolution::between(Dims images, Dims weight, Dims outputs, Dims stride, Dims padding, Dims dilation,
                                 int64_t groups) {
  const int64_t rank = weight.rank() - 2;
  Window window(rank, images, {weight.last(rank), stride, padding, dilation});
  for (int64_t dim = 0; dim < rank; ++dim) window.axis(dim).output = outputs.last(rank)[dim];
  return convolution_with(window, images, weight, groups);
}

Shape Convolution::images_shape() const { return shape_with_channels(*this, in, &WindowAxis::input); }
Shape Convolution::outputs_shape() const { return shape_with_channels(*this, out, &WindowAxis::output); }

Shape Convolution::weight_shape() const {
  Shape shape{groups * out, in};
  shape.append(window.each(&WindowAxis::kernel));
  return shape;
}

}  // namespace backplane::kernels
