// Pooling of int64 images, which floating kernels would round. Each writes all of a dense `y`.
#pragma once

#include <backplane/tensor.hpp>

#include "nn/pooling/kernels/sizes.hpp"

namespace backplane::kernels {

void pool_integer_maxima(const Pooling& pool, const Tensor& x, const Tensor& y);
/// They are truncated towards zero.
void pool_integer_means(const Pooling& pool, const Tensor& x, const Tensor& y);

}  // namespace backplane::kernels
