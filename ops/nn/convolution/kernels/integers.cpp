#include "nn/convolution/kernels/integers.hpp"

#include <backplane/parallel.hpp>

#include "nn/kernels/buffers.hpp"

namespace backplane::kernels {
namespace {

enum class Direction : bool { to_outputs, to_images };

/// Adds to one channel of the result what one channel of the operand gives under its filter.
void add_filtered_plane(const Window& window, Direction direction, const int64_t* plane, const int64_t* filter,
                        int64_t* sums) {
  const auto& [rank, depth, vertical, horizontal] = window;
  for (int64_t tap = 0; tap < depth.kernel * vertical.kernel * horizontal.kernel; ++tap) {
    const int64_t tap_slice = tap / horizontal.kernel / vertical.kernel;
    const int64_t tap_row = tap / horizontal.kernel % vertical.kernel;
    const int64_t tap_column = tap % horizontal.kernel;
    const Interval slices = depth.outputs_of(tap_slice);
    const Interval rows = vertical.outputs_of(tap_row);
    const Interval columns = horizontal.outputs_of(tap_column);
    for (int64_t slice = slices.begin; slice < slices.end; ++slice) {
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const int64_t line = depth.position(slice, tap_slice) * vertical.input + vertical.position(row, tap_row);
        for (int64_t column = columns.begin; column < columns.end; ++column) {
          int64_t from = line * horizontal.input + horizontal.position(column, tap_column);
          int64_t to = (slice * vertical.output + row) * horizontal.output + column;
          if (direction == Direction::to_images) std::swap(from, to);
          sums[to] += filter[tap] * plane[from];
        }
      }
    }
  }
}

Tensor filtered_integers(const Convolution& conv, Direction direction, const Tensor& x, const Tensor& weight,
                         const Tensor& bias) {
  const bool is_transposed = direction == Direction::to_images;
  Tensor y = empty(is_transposed ? conv.images_shape() : conv.outputs_shape(), int64);
  if (y.numel() == 0) return y;
  // Of x and of y: the channels in a group, and their area.
  const int64_t x_channels = is_transposed ? conv.out : conv.in;
  const int64_t y_channels = is_transposed ? conv.in : conv.out;
  const int64_t x_area = is_transposed ? conv.window.output_area() : conv.window.input_area();
  const int64_t y_area = is_transposed ? conv.window.input_area() : conv.window.output_area();
  const int64_t taps = conv.window.each(&WindowAxis::kernel).product();
  const auto* const planes = x.data<int64_t>();
  const auto* const filters = weight.data<int64_t>();
  const auto* const biases = data_or_null<int64_t>(bias);
  auto* const results = y.mutable_data<int64_t>();
  const int64_t grain = grain_for(std::min(y_area, default_grain) * std::min(x_channels * taps, default_grain));
  parallel_for(y.numel() / y_area, grain, [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t group = plane / y_channels % conv.groups;
      const int64_t own = plane % y_channels;
      std::fill_n(results + plane * y_area, y_area, biases != nullptr ? biases[group * y_channels + own] : 0);
      for (int64_t other = 0; other < x_channels; ++other) {
        const int64_t filter = is_transposed ? other * conv.in + own : own * conv.in + other;
        add_filtered_plane(conv.window, direction, planes + (plane / y_channels * x_channels + other) * x_area,
                           filters + group * conv.out * conv.patch + filter * taps, results + plane * y_area);
      }
    }
  });
  return y;
}

}  // namespace

Tensor convolve_integers(const Convolution& conv, const Tensor& images, const Tensor& weight, const Tensor& bias) {
  return filtered_integers(conv, Direction::to_outputs, images, weight, bias);
}

Tensor convolve_integers_transposed(const Convolution& conv, const Tensor& outputs, const Tensor& weight,
                                    const Tensor& bias) {
  return filtered_integers(conv, Direction::to_images, outputs, weight, bias);
}

}  // namespace backplane::kernels
