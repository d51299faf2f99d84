// The loop of running totals.
#pragma once

#include <array>

#include "kernels/lines.hpp"

namespace backplane::kernels {

enum class Direction : bool { forwards, backwards };

/// Along each line, starts with total = in[first], and then sets out[i] = total = step(total, i, link). `i` is an
/// element's offset. `link` is the offset of the step from the previous element, in a dense tensor that is one shorter
/// along the lines. Floats are accumulated in double.
template <class T, class Step>
void scan_lines(const Lines& lines, Direction direction, T* out, const T* in, const Step& step) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  if (lines.length == 0) return;
  const bool forwards = direction == Direction::forwards;
  const int64_t stride = forwards ? lines.inner : -lines.inner;
  lines.for_each_column_block([=](int64_t block, int64_t column, int64_t width) {
    const int64_t length = lines.length;
    int64_t at = (block * length + (forwards ? 0 : length - 1)) * lines.inner + column;
    const int64_t to_link = -(block + (forwards ? 1 : 0)) * lines.inner;
    if (width == 1) {
      Total total = out[at] = in[at];
      for (int64_t row = 1; row < length; ++row) {
        at += stride;
        out[at] = static_cast<T>(total = step(total, at, at + to_link));
      }
      return;
    }
    std::array<Total, Lines::max_block_width> totals;
    for (int64_t i = 0; i < width; ++i) totals[i] = out[at + i] = in[at + i];
    for (int64_t row = 1; row < length; ++row) {
      at += stride;
#pragma omp simd
      for (int64_t i = 0; i < width; ++i)
        out[at + i] = static_cast<T>(totals[i] = step(totals[i], at + i, at + to_link + i));
    }
  });
}

}  // namespace backplane::kernels
