// Saving and copying no more tensors than an operator needs.
#pragma once

#include <backplane/context.hpp>

namespace backplane::kernels {

inline const Tensor no_tensor;

/// For ctx.save: the tensor if a gradient will be made from it, else none.
inline const Tensor& kept_if(bool needed, const Tensor& tensor) {
  return needed ? tensor : no_tensor;  // NOLINT(bugprone-return-const-ref-from-parameter): callers pass saved tensors
}

/// The tensor's elements, dense and free to be overwritten.
inline Tensor recycle_or_clone(const Context& ctx, const Tensor& tensor) {
  Tensor recycled = ctx.recycle(tensor);
  return recycled.defined() ? std::move(recycled) : tensor.clone();
}

}  // namespace backplane::kernels
