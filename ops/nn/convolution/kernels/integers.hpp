// Convolution of dense int64 tensors, which a floating kernel would round. The bias may be undefined.
#pragma once

#include <backplane/tensor.hpp>

#include "nn/convolution/kernels/sizes.hpp"

namespace backplane::kernels {

Tensor convolve_integers(const Convolution& conv, const Tensor& images, const Tensor& weight, const Tensor& bias);
Tensor convolve_integers_transposed(const Convolution& conv, const Tensor& outputs, const Tensor& weight,
                                    const Tensor& bias);

}  // namespace backplane::kernels
