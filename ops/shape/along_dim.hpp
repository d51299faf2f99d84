// Checking an index of one dim, and pairing its elements with a tensor's: what gathering and scattering share.
#pragma once

#include "shape/lookup.hpp"

namespace backplane::kernels {

/// Rank 0 counts as a vector of one element.
inline Layout at_least_vector(const Tensor& tensor) {
  return tensor.rank() > 0 ? Layout::of(tensor) : Layout{{1}, {0}};
}

void require_in_range(const Tensor& index, int64_t dim, int64_t size);

/// The index must have the tensor's rank, and be no larger in any dim but `free_dim`.
void require_covers(const char* name, const Tensor& tensor, const Tensor& index, int64_t free_dim);

/// The index has a position for each element.
struct ByElement {
  static void check(const Tensor& x, int64_t dim, const Tensor& index) {
    if (index.numel() == 0) return;
    require_covers("x", x, index, dim);
    require_in_range(index, dim, at_least_vector(x).shape[dim]);
  }
  static Lookup lookup(const Tensor& table, int64_t dim, const Tensor& index) {
    Lookup lookup{index.shape(), Shape::filled(index.rank(), 0), index, index.strides(), 0};
    if (table.rank() == 0 || index.numel() == 0) return lookup;
    lookup.position_scale = table.strides()[dim];
    for (int64_t other = 0; other < index.rank(); ++other) {
      if (other != dim) lookup.table_strides[other] = table.strides()[other];
    }
    return lookup;
  }
};

}  // namespace backplane::kernels
