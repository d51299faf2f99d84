#include "nn/kernels/window.hpp"

namespace backplane::kernels {
namespace {

int64_t window_setting(const char* name, Dims values, int axis, int64_t min) {
  require(values.rank() == 1 || values.rank() == 2, name, " must have one or two numbers, but is ", values);
  const int64_t value = axis == 0 ? values[0] : values.back();
  require(value >= min, name, " must be at least ", min, ", but is ", values);
  return value;
}

WindowAxis window_axis(int axis, Dims images, Dims kernel, Dims stride, Dims padding, Dims dilation) {
  require(images.rank() == 3 || images.rank() == 4,
          "x must be [channels, height, width] or [batch, channels, height, width], but is ", images);
  WindowAxis result{images.last(2)[axis],
                    window_setting("the kernel's size", kernel, axis, 1),
                    window_setting("stride", stride, axis, 1),
                    window_setting("padding", padding, axis, 0),
                    window_setting("dilation", dilation, axis, 1),
                    0};
  require(result.input > 0, "an image must have a height and a width, but x is ", images);
  require(result.padding <= (INT64_MAX - result.input) / 2, "padding ", padding, " is too large");
  const int64_t last_padded = result.input + 2 * result.padding - 1;
  int64_t span = 0;
  require(!__builtin_mul_overflow(result.kernel - 1, result.dilation, &span) && span <= last_padded, "a kernel of ",
          kernel, result.dilation > 1 ? ", dilated," : "", " does not fit in images of ", images.last(2),
          " with padding ", padding);
  result.output = (last_padded - span) / result.stride + 1;
  return result;
}

}  // namespace

Window::Window(Dims images, Dims kernel, Dims stride, Dims padding, Dims dilation)
    : vertical(window_axis(0, images, kernel, stride, padding, dilation)),
      horizontal(window_axis(1, images, kernel, stride, padding, dilation)) {}

Shape Window::output_shape(Dims images) const {
  Shape shape = images.first(images.rank() - 2);
  shape.append({vertical.output, horizontal.output});
  return shape;
}

}  // namespace backplane::kernels
