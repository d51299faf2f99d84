// Working memory, and helpers for optional inputs and gradients.
#pragma once

#include <backplane/context.hpp>
#include <backplane/create.hpp>

namespace backplane::kernels {

/// Uninitialised memory from the host's caching allocator.
template <class T>
class Workspace {
 public:
  explicit Workspace(Dims shape) : tensor_(empty(shape, dtype_of<T>)), data_(tensor_.mutable_data<T>()) {}
  T* data() const { return data_; }

 private:
  Tensor tensor_;
  T* data_;
};

/// Null for a tensor that was left out or is not needed.
template <class T>
const T* data_or_null(const Tensor& tensor) {
  return tensor.defined() ? tensor.data<T>() : nullptr;
}
template <class T>
T* mutable_data_or_null(const Tensor& tensor) {
  return tensor.defined() ? tensor.mutable_data<T>() : nullptr;
}

/// Uninitialised memory for an input's gradient; undefined if that is not needed.
inline Tensor empty_gradient(const Context& ctx, std::size_t input) {
  return ctx.needs_grad(input) ? empty(ctx.input_shape(input), ctx.input_dtype(input)) : Tensor();
}

/// The gradients of a result that has no elements.
template <std::size_t N>
std::array<Tensor, N> zero_gradients(const Context& ctx) {
  std::array<Tensor, N> grads;
  for (std::size_t i = 0; i < std::min(N, ctx.input_count()); ++i) {
    if (ctx.needs_grad(i)) grads[i] = zeros(ctx.input_shape(i), ctx.input_dtype(i));
  }
  return grads;
}

/// Refuses a weight or a bias that is given but is not a vector of `size` elements.
inline void require_one_for_each(const char* what, int64_t size, const char* name, const Tensor& vector) {
  if (!vector.defined()) return;
  require(vector.rank() == 1 && vector.numel() == size, name, " must be [", size, "], one element for each ", what,
          ", but is ", vector.shape());
}

}  // namespace backplane::kernels
