#include "nn/integer_windows.hpp"

#include <numeric>

#include "nn/buffers.hpp"

namespace backplane::kernels {
namespace {

/// Adds to a plane of outputs what one channel gives under its filter.
void add_filtered_plane(const Window& window, const int64_t* plane, const int64_t* filter, int64_t* sums) {
  const auto& [down, across] = window;
  for (int64_t tap = 0; tap < down.kernel * across.kernel; ++tap) {
    const int64_t tap_down = tap / across.kernel;
    const int64_t tap_across = tap % across.kernel;
    const Interval rows = down.outputs_of(tap_down);
    const Interval columns = across.outputs_of(tap_across);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t* line = plane + down.position(row, tap_down) * across.input;
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        sums[row * across.output + column] += filter[tap] * line[across.position(column, tap_across)];
      }
    }
  }
}

template <class Combine>
void fold_integer_windows(const Pooling& pool, const Tensor& x, const Tensor& y, int64_t start, Combine combine) {
  pool.share_planes([&, images = x.data<int64_t>(), results = y.mutable_data<int64_t>()](Interval planes) {
    for (int64_t out = planes.begin * pool.output_area(); out < planes.end * pool.output_area(); ++out) {
      const int64_t* plane = images + out / pool.output_area() * pool.input_area();
      const Interval rows = pool.down.inputs_of(out / pool.across.output % pool.down.output);
      const Interval columns = pool.across.inputs_of(out % pool.across.output);
      results[out] = start;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const int64_t* line = plane + row * pool.across.input;
        results[out] = std::accumulate(line + columns.begin, line + columns.end, results[out], combine);
      }
    }
  });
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

void pool_integer_maxima(const Pooling& pool, const Tensor& x, const Tensor& y) {
  fold_integer_windows(pool, x, y, INT64_MIN, [](int64_t a, int64_t b) { return std::max(a, b); });
}

void pool_integer_means(const Pooling& pool, const Tensor& x, const Tensor& y) {
  fold_integer_windows(pool, x, y, 0, [](int64_t a, int64_t b) { return a + b; });
  // The kernel's area may be beyond int64.
  for (int64_t& sum : std::span(y.mutable_data<int64_t>(), y.numel()))
    sum = sum / pool.down.kernel / pool.across.kernel;
}

}  // namespace backplane::kernels
