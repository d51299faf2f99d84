#pragma once

#include <backplane/tensor.hpp>

namespace backplane::kernels {

/// x with each element of `factors` multiplied in at the position along dim that index gives. It is recorded, and its
/// gradients divide by nothing, so zeros need no special case at any order. `factors` has the shape of the index.
Tensor scatter_product(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& factors);

}  // namespace backplane::kernels
