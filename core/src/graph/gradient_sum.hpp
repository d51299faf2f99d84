// Adding gradients up, and handing them over.
#pragma once

#include "operators/primitives.hpp"
#include "tensor/kernels.hpp"

namespace backplane::core {

/// Adds in place if one of the two has no other owner, and otherwise into a new tensor.
[[gnu::noinline]] inline void add_any(TensorRef& total, TensorRef grad) {
  if (!this_thread.mode.recording && (total->is_exclusive() || grad->is_exclusive())) {
    if (!total->is_exclusive()) total.swap(grad);
    add_elements(*total, *total, *grad);
    if (total->node != nullptr) total = alias(*total);
  } else {
    total = recorded_add(*total, *grad);
  }
}

/// `total` may be null. While nothing is recorded, adding to one that the caller alone holds cannot fail.
inline void accumulate(TensorRef& total, TensorRef grad) {
  if (!total) {
    total = std::move(grad);
  } else if (total->numel == 1 && total->node == nullptr && !this_thread.mode.recording && total->is_exclusive()) {
    dispatch_differentiable(total->type(),
                            [&]<class T> { *static_cast<T*>(total->data) += *static_cast<T*>(grad->data); });
  } else {
    add_any(total, std::move(grad));
  }
}

/// A gradient that a user gets is dense and shares its memory with nothing, so that it is safe to write to.
inline TensorRef unshared_dense(TensorRef grad) {
  return grad->is_exclusive() ? std::move(grad) : recorded_copy(*grad, grad->type());
}

}  // namespace backplane::core
