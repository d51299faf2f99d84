// The few loops that the engine needs for itself. None of them records anything.
// They are plain on purpose: a standard plugin provides tuned ones, for the layouts on which these are slow.
#pragma once

#include <backplane/strided.hpp>

#include "tensor/tensor.hpp"

namespace backplane::core {

/// Calls visit(element) in row-major order, on this thread. Of a complex element it visits each part.
template <class Visit>
void for_each_element(const TensorImpl& tensor, Visit visit) {
  const StridedRuns<1> runs(tensor.dims(), {tensor.steps()});
  dispatch_any(tensor.type(), [&]<class T> {
    runs.for_each(0, runs.count(), [&](const auto& at, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        const T element = static_cast<const T*>(tensor.data)[at[0] + i * runs.steps()[0]];
        if constexpr (ComplexNumber<T>) {
          visit(element.real());
          visit(element.imag());
        } else {
          visit(element);
        }
      }
    });
  });
}

/// Refuses what a user must not get by a mere conversion: the real parts of complex numbers.
void require_convertible(DType from, DType to);
/// From complex to floating it keeps the real parts, as the backward of a promotion must.
TensorRef dense_copy(const TensorImpl& source, DType dtype);
/// `out`, `a` and `b` have one shape and dtype. `out` may be `a` or `b`, but must not overlap them otherwise.
/// It does not fail, not even when memory has run out.
void add_elements(const TensorImpl& out, const TensorImpl& a, const TensorImpl& b);
/// `shape` must broadcast to the source's.
TensorRef sum_elements_to(const TensorImpl& source, Dims shape);

enum class Write { assign, add };
/// A user's write: checked, broadcast, converted, right even where the two overlap, and counted in the version.
void write(TensorImpl& target, TensorImpl& source, Write how);

}  // namespace backplane::core
