#include "nn/kernels/window.hpp"

namespace backplane::kernels {

const char* window_dim_names(int64_t rank) {
  return rank == 1 ? "length" : rank == 2 ? "height, width" : "depth, height, width";
}

void require_images(int64_t rank, Dims images) {
  const char* const names = window_dim_names(rank);
  require(images.rank() == rank + 1 || images.rank() == rank + 2, "x must be [channels, ", names,
          "] or [batch, channels, ", names, "], but is ", images);
  require(std::ranges::min(images.last(rank)) > 0, "x is ", images, ", but its [", names, "] must not hold a 0");
}

int64_t window_setting(const char* name, Dims values, int64_t rank, int64_t dim, int64_t min) {
  const char* const allowed = rank == 1 ? "one number" : rank == 2 ? "one or two numbers" : "one or three numbers";
  require(values.rank() == 1 || values.rank() == rank, name, " must have ", allowed, ", but is ", values);
  const int64_t value = values[values.rank() == 1 ? 0 : dim];
  require(value >= min, name, " must be at least ", min, ", but is ", values);
  return value;
}

Window::Window(int64_t dims, Dims images, const WindowSettings& settings) : rank(dims) {
  require_images(rank, images);
  for (int64_t dim = 0; dim < rank; ++dim) {
    axis(dim) = {.input = images.last(rank)[dim],
                 .kernel = window_setting("the kernel's size", settings.kernel, rank, dim, 1),
                 .stride = window_setting("stride", settings.stride, rank, dim, 1),
                 .padding = window_setting("padding", settings.padding, rank, dim, 0),
                 .dilation = window_setting("dilation", settings.dilation, rank, dim, 1),
                 .output = images.last(rank)[dim]};
    const WindowAxis& made = axis(dim);
    require(made.padding <= (INT64_MAX - made.input) / 2, "padding ", settings.padding, " is too large");
    int64_t span = 0;
    require(!__builtin_mul_overflow(made.kernel - 1, made.dilation, &span), "a kernel of ", settings.kernel,
            " with dilation ", settings.dilation, " does not fit in any image");
  }
}

Shape Window::output_shape(Dims images) const {
  Shape shape = images.first(images.rank() - rank);
  shape.append(each(&WindowAxis::output));
  return shape;
}

Window sliding_window(int64_t rank, Dims images, const WindowSettings& settings, bool ceil_mode) {
  Window window(rank, images, settings);
  for (int64_t dim = 0; dim < rank; ++dim) {
    WindowAxis& axis = window.axis(dim);
    const int64_t room = axis.input + 2 * axis.padding - 1 - axis.span();
    require(room >= 0 || (ceil_mode && -room < axis.stride), "a kernel of ", settings.kernel,
            axis.dilation > 1 ? ", dilated," : "", " does not fit in images of ", images.last(rank), " with padding ",
            settings.padding);
    axis.output = room / axis.stride + 1;
    if (ceil_mode && room % axis.stride > 0 && axis.output <= (axis.input + axis.padding - 1) / axis.stride)
      ++axis.output;
  }
  return window;
}

}  // namespace backplane::kernels
