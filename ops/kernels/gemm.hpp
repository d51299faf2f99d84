// The matrix product that every family uses.
#pragma once

#include <cstdint>

namespace backplane::kernels {

/// A matrix in somebody's memory. Strides count elements, and may be anything.
template <class T>
struct MatrixView {
  T* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  MatrixView transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  MatrixView block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {data + row * row_stride + column * column_stride, height, width, row_stride, column_stride};
  }
  MatrixView<const T> as_const() const { return {data, rows, columns, row_stride, column_stride}; }
};

template <class T>
MatrixView<T> row_major(T* data, int64_t rows, int64_t columns) {
  return {data, rows, columns, columns, 1};
}

/// c = alpha a b + beta c, for float and double. `c` has a column stride of 1, and is not read if beta is 0.
/// It uses the host's threads, unless it is called from inside a parallel loop. If a plugin overrides matmul,
/// that does the work.
template <class T>
void gemm(MatrixView<T> c, MatrixView<const T> a, MatrixView<const T> b, T alpha = 1, T beta = 0);

/// c = a b + addend, for an addend with a column stride of 0 or 1. With a stride of 0 it is a bias.
template <class T>
void gemm_plus(MatrixView<T> c, MatrixView<const T> a, MatrixView<const T> b, MatrixView<const T> addend);

}  // namespace backplane::kernels
