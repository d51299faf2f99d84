// Copying any layout into dense memory. T is float, double, int64_t or uint8_t.
#pragma once

#include <algorithm>

#include "kernels/strided_blocks.hpp"

namespace backplane::kernels {

/// to[i] = from[i * step].
template <class T>
void gather_run(T* to, const T* from, int64_t step, int64_t count) {
  if (step == 0) {
    const T value = *from;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) to[i] = value;
  } else if (step == 1) {
    std::copy_n(from, count, to);
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) to[i] = from[i * step];
  }
}

/// Copies the elements [begin, end) of a layout, counted in row-major order. `from` is its element 0.
template <class T>
void gather(T* to, const T* from, const StridedBlocks& layout, int64_t begin, int64_t end);

}  // namespace backplane::kernels
