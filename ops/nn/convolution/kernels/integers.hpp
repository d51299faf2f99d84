// Convolution of int64 images, which a floating kernel would round. It writes all of a dense `y`.
#pragma once

#include <backplane/tensor.hpp>

#include "nn/convolution/kernels/sizes.hpp"

namespace backplane::kernels {

void convolve_integers(const Convolution& conv, const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const Tensor& y);

}  // namespace backplane::kernels
