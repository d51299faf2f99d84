// Passes over the elements of one matrix, for float and double.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/gemm.hpp"

namespace backplane::linalg {

using kernels::MatrixView;

enum class Triangle : bool { lower, upper };

constexpr Triangle opposite(Triangle triangle) {
  return triangle == Triangle::lower ? Triangle::upper : Triangle::lower;
}

template <class T>
T& entry(MatrixView<T> matrix, int64_t row, int64_t column) {
  return matrix.data[row * matrix.row_stride + column * matrix.column_stride];
}

/// The side of the tiles in which one matrix is read by rows and another by columns.
inline constexpr int64_t tile_size = 16;

template <class T>
void copy_matrix(MatrixView<T> to, MatrixView<const T> from) {
  if (to.column_stride != 1) {
    to = to.transposed();
    from = from.transposed();
  }
  const int64_t width = from.column_stride == 1 && to.column_stride == 1 ? to.columns : tile_size;
  for (int64_t left = 0; left < to.columns; left += width) {
    const int64_t count = std::min(width, to.columns - left);
    for (int64_t i = 0; i < to.rows; ++i) {
      if (from.column_stride == 1 && to.column_stride == 1) {
        std::copy_n(&entry(from, i, left), count, &entry(to, i, left));
      } else {
        for (int64_t j = left; j < left + count; ++j) entry(to, i, j) = entry(from, i, j);
      }
    }
  }
}

/// Writes the lower triangle of (from + from^T) / 2.
template <class T>
void copy_symmetric_part(MatrixView<T> to, MatrixView<const T> from) {
  for (int64_t top = 0; top < to.rows; top += tile_size) {
    for (int64_t left = 0; left <= top; left += tile_size) {
      for (int64_t i = top; i < std::min(top + tile_size, to.rows); ++i) {
        // Halving first cannot overflow.
        for (int64_t j = left; j < std::min(left + tile_size, i + 1); ++j) {
          entry(to, i, j) = entry(from, i, j) / 2 + entry(from, j, i) / 2;
        }
      }
    }
  }
}

/// Copies the lower triangle onto the upper one.
template <class T>
void mirror_lower(MatrixView<T> matrix) {
  for (int64_t i = 1; i < matrix.rows; ++i) {
    for (int64_t j = 0; j < i; ++j) entry(matrix, j, i) = entry(matrix, i, j);
  }
}

/// Zeroes all but one triangle and the diagonal of a square matrix with dense rows.
template <class T>
void keep_triangle(MatrixView<T> matrix, Triangle kept) {
  for (int64_t i = 0; i < matrix.rows; ++i) {
    T* row = &entry(matrix, i, 0);
    if (kept == Triangle::lower) {
      std::fill(row + i + 1, row + matrix.columns, T{0});
    } else {
      std::fill(row, row + i, T{0});
    }
  }
}

/// For a matrix without gaps in memory.
template <class T>
void fill_dense(MatrixView<T> matrix, T value) {
  std::fill_n(matrix.data, matrix.rows * matrix.columns, value);
}

/// The same, for a square one.
template <class T>
void fill_with_identity(MatrixView<T> matrix, T scale = 1) {
  fill_dense(matrix, T{0});
  for (int64_t i = 0; i < matrix.rows; ++i) entry(matrix, i, i) = scale;
}

/// For a matrix without gaps in memory.
template <class T>
bool is_finite_dense(MatrixView<T> matrix) {
  const int64_t count = matrix.rows * matrix.columns;
  T poison = 0;
#pragma omp simd reduction(+ : poison)
  for (int64_t i = 0; i < count; ++i) poison += matrix.data[i] * 0;
  return poison == 0;
}

template <class T>
bool has_zero_on_diagonal(MatrixView<T> matrix) {
  for (int64_t i = 0; i < matrix.rows; ++i) {
    if (entry(matrix, i, i) == 0) return true;
  }
  return false;
}

}  // namespace backplane::linalg
