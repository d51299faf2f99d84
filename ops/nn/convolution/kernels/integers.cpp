#include "nn/convolution/kernels/integers.hpp"

#include <backplane/parallel.hpp>

#include "nn/kernels/buffers.hpp"

namespace backplane::kernels {
namespace {

/// Adds to a plane of outputs what one channel gives under its filter.
void add_filtered_plane(const Window& window, const int64_t* plane, const int64_t* filter, int64_t* sums) {
  const auto& [vertical, horizontal] = window;
  for (int64_t tap = 0; tap < vertical.kernel * horizontal.kernel; ++tap) {
    const int64_t tap_row = tap / horizontal.kernel;
    const int64_t tap_column = tap % horizontal.kernel;
    const Interval rows = vertical.outputs_of(tap_row);
    const Interval columns = horizontal.outputs_of(tap_column);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t* line = plane + vertical.position(row, tap_row) * horizontal.input;
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        sums[row * horizontal.output + column] += filter[tap] * line[horizontal.position(column, tap_column)];
      }
    }
  }
}

}  // namespace

void convolve_integers(const Convolution& conv, const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const Tensor& y) {
  if (y.numel() == 0) return;
  const int64_t channels = conv.groups * conv.out;
  const int64_t area = conv.window.output_area();
  const auto* const images = x.data<int64_t>();
  const auto* const filters = weight.data<int64_t>();
  const auto* const biases = data_or_null<int64_t>(bias);
  auto* const results = y.mutable_data<int64_t>();
  const int64_t grain = grain_for(std::min(area, default_grain) * std::min(conv.patch, default_grain));
  parallel_for(conv.images * channels, grain, [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end; ++plane) {
      const int64_t channel = plane % channels;
      std::fill_n(results + plane * area, area, biases != nullptr ? biases[channel] : 0);
      for (int64_t in = 0; in < conv.in; ++in) {
        add_filtered_plane(conv.window, images + (plane / conv.out * conv.in + in) * conv.window.input_area(),
                           filters + channel * conv.patch + in * (conv.patch / conv.in), results + plane * area);
      }
    }
  });
}

}  // namespace backplane::kernels
