// The right operand of many small products, such as a recurrent layer's weights. gemm would copy it for each.
#pragma once

#include <backplane/tensor.hpp>

#include "kernels/gemm.hpp"

namespace backplane::kernels {

template <class T>
class PackedMatrix {
 public:
  /// `b` must outlive this. It is copied only if it will be in enough `products` to repay that.
  PackedMatrix(MatrixView<const T> b, int64_t products);

  /// c = a b + bias, where `bias` is one row, or null. `a` and `c` have dense rows. Like gemm, it uses the host's
  /// threads, and goes to an override of matmul.
  void multiply(MatrixView<T> c, MatrixView<const T> a, const T* bias = nullptr) const;

 private:
  /// The first column of a panel, which starts a pack.
  int64_t start_of(int64_t panel) const;

  MatrixView<const T> b_;
  int64_t panel_count_ = 0;
  Tensor memory_;
  T* panels_ = nullptr;
};

}  // namespace backplane::kernels
