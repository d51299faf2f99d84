// Tensors over std::span, and spans over tensors, without a copy.
#pragma once

#include <backplane/create.hpp>
#include <span>

namespace backplane {

/// A row-major tensor over all of `values`. The rules are those of `wrap` for a pointer: const memory is never
/// written, and `owner` is kept for as long as any view or graph uses the memory.
template <class E, std::size_t extent>
  requires Element<std::remove_const_t<E>>
Tensor wrap(std::span<E, extent> values, Dims shape, std::shared_ptr<const void> owner = {}) {
  require(shape.product() == std::ssize(values), "wrap: shape ", shape, " does not hold the span's ", values.size(),
          " values");
  return wrap(values.data(), shape, {}, std::move(owner));
}

/// The same, with one dim.
template <class E, std::size_t extent>
  requires Element<std::remove_const_t<E>>
Tensor wrap(std::span<E, extent> values) {
  return wrap(values, {std::ssize(values)});
}

/// A dense tensor's elements, in row-major order, for as long as the tensor lives. `as_span<const float>` reads.
/// `as_span<float>` counts as a write; after writing later through a span that was kept, call mark_modified().
template <class E>
  requires Element<std::remove_const_t<E>>
std::span<E> as_span(const Tensor& tensor) {
  require(tensor.is_contiguous(), "as_span: needs a dense tensor, but shape ", tensor.shape(), " has strides ",
          tensor.strides(), ": contiguous() makes a dense copy");
  const auto count = static_cast<std::size_t>(tensor.numel());
  if constexpr (std::is_const_v<E>) {
    return {tensor.data<std::remove_const_t<E>>(), count};
  } else {
    return {tensor.mutable_data<E>(), count};
  }
}

/// The span could outlive a temporary's memory: give the tensor a name first.
template <class E>
void as_span(const Tensor&& tensor) = delete;

}  // namespace backplane
