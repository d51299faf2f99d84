#pragma once

#include <cstdint>

namespace backplane::kernels {

/// Copies a matrix of `lines` rows and `length` columns, transposed. Rows start `from_pitch` and `to_pitch` elements
/// apart, and the two arrays do not overlap. T is float, double, int64_t or uint8_t.
template <class T>
void copy_transposed(T* to, int64_t to_pitch, const T* from, int64_t from_pitch, int64_t lines, int64_t length);

}  // namespace backplane::kernels
