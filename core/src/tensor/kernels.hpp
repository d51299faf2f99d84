// The few loops that the engine needs for itself. None of them records anything.
#pragma once

#include "tensor/tensor.hpp"

namespace backplane::core {

TensorRef dense_copy(const TensorImpl& source, DType dtype);
/// `out`, `a` and `b` have one shape and dtype. `out` may be `a` or `b`, but must not overlap them otherwise.
void add_elements(const TensorImpl& out, const TensorImpl& a, const TensorImpl& b);
/// `shape` must broadcast to the source's.
TensorRef sum_elements_to(const TensorImpl& source, Dims shape);

enum class Write { assign, add };
/// A user's write: checked, broadcast, converted, right even where the two overlap, and counted in the version.
void write(TensorImpl& target, TensorImpl& source, Write how);

}  // namespace backplane::core
