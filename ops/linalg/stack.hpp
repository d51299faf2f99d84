// Tensors as stacks of matrices: the last two dims are a matrix, and those before them are the batch.
#pragma once

#include <backplane/context.hpp>
#include <backplane/parallel.hpp>
#include <string>

#include "kernels/gemm.hpp"

namespace backplane::linalg {

using kernels::gemm;
using kernels::MatrixView;
using kernels::row_major;

/// Which of a matrix's two dims a tensor has. One that it lacks has size 1.
struct MatrixDims {
  bool rows = true;
  bool columns = true;
};

/// The dims of a right-hand side, where only rank 1 is a vector.
inline MatrixDims column_if_vector(Dims shape) { return {.columns = shape.rank() != 1}; }

/// It borrows the tensor. Write only through a stack of a tensor that the operator has made itself.
struct Stack {
  [[gnu::always_inline]] Stack(const Tensor& tensor, MatrixDims has = {}) : dtype(tensor.dtype()) {
    data = const_cast<void*>(tensor.raw_data());
    const Dims sizes = tensor.shape();
    const Dims steps = tensor.strides();
    int64_t rank = sizes.rank();
    if (has.columns) {
      columns = sizes[--rank];
      column_stride = steps[rank];
    }
    if (has.rows) {
      rows = sizes[--rank];
      row_stride = steps[rank];
    }
    batch = sizes.first(rank);
    batch_strides = steps.first(rank);
  }

  Stack transposed() const {
    Stack result = *this;
    std::swap(result.rows, result.columns);
    std::swap(result.row_stride, result.column_stride);
    return result;
  }

  int64_t count() const { return batch.product(); }
  /// The offset of a matrix, which `item` numbers in the row-major order of a batch that this one broadcasts to.
  int64_t offset(int64_t item, Dims whole_batch) const;
  template <class T>
  MatrixView<T> at_offset(int64_t elements) const {
    return {static_cast<T*>(data) + elements, rows, columns, row_stride, column_stride};
  }
  template <class T>
  MatrixView<T> at(int64_t item, Dims whole_batch) const {
    return at_offset<T>(offset(item, whole_batch));
  }
  template <class T>
  MatrixView<T> at(int64_t item) const {
    return at<T>(item, batch);
  }

  /// Throws an error such as "a[1, 0] is singular".
  [[noreturn]] void fail_at(int64_t item, std::string_view problem) const;

  void* data = nullptr;
  DType dtype;
  Dims batch;
  Dims batch_strides;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t row_stride = 1;
  int64_t column_stride = 1;
};

inline constexpr std::string_view not_finite = "holds NaN or infinity";

// A Stack counts as reading the elements, which makes a recorded backward first-order. These three do not.
inline Dims batch_of(const Tensor& matrices) { return matrices.shape().first(matrices.rank() - 2); }
void require_matrices(const Tensor& a);
void require_square_matrices(const Tensor& a);

/// For `a` that has matrices: `b` is a vector or has matrices, with as many rows.
void require_right_hand_sides(const Tensor& a, const Tensor& b);
/// The argument `a`, checked.
Stack matrices(const Tensor& a);
Stack square_matrices(const Tensor& a);

/// A tensor of shape [batch..., last...].
Tensor empty_stack(Dims batch, Dims last, DType dtype);

Shape broadcast_batches(const Stack& a, const Stack& b);

/// The grain of a loop over `count` matrices that cost `work` multiply-adds each. A few large ones that do not divide
/// among the threads go one by one, and each then has all the threads.
int64_t batch_grain(int64_t count, double work);

/// Runs `body.template operator()<T>(item)` on the host's threads for every matrix of a floating stack, unless the
/// matrices are empty.
template <class Body>
void for_each_matrix(const Stack& stack, const Body& body) {
  if (stack.rows == 0 || stack.columns == 0) return;
  const auto work =
      static_cast<double>(stack.rows) * static_cast<double>(stack.columns) * static_cast<double>(stack.rows);
  parallel_for(stack.count(), batch_grain(stack.count(), 8 * work), [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      dispatch_floating(stack.dtype, [&]<class T> { body.template operator()<T>(item); });
    }
  });
}

}  // namespace backplane::linalg
