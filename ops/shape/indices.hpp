// Lists of index tensors, as NumPy takes them: int64 positions and bool masks that broadcast together.
#pragma once

#include "shape/lookup.hpp"

namespace backplane::kernels {

/// Checks indices of the table's leading dims. Their broadcast dims go to dim `destination` of the result.
Lookup lookup_of_indices(const Tensor& table, TensorList indices, int64_t destination = 0);

inline void save_indices(Context& ctx, TensorList indices) {
  for (const Tensor& index : indices) ctx.save(index);
}

/// Every input from `first` on is an index.
inline TensorList saved_indices(const Context& ctx, std::size_t first = 1) {
  return ctx.input_count() > first ? TensorList(&ctx.saved(0), ctx.input_count() - first) : TensorList();
}

}  // namespace backplane::kernels
