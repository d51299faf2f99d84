// Convolution and pooling of int64 images, which floating kernels would round. Each writes all of a dense `y`.
#pragma once

#include "nn/convolve.hpp"
#include "nn/pooling.hpp"

namespace backplane::kernels {

void convolve_integers(const Convolution& conv, const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const Tensor& y);
void pool_integer_maxima(const Pooling& pool, const Tensor& x, const Tensor& y);
/// They are truncated towards zero.
void pool_integer_means(const Pooling& pool, const Tensor& x, const Tensor& y);

}  // namespace backplane::kernels
