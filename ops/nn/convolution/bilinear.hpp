// A convolution relates images, a weight and outputs, and any two of them give the third by a bilinear map. The
// gradients of each of those three maps are the other two, so they are closed under differentiation. Here they are
// as operators, on which the derivatives of higher order of every convolution are built.
#pragma once

#include <backplane/tensor.hpp>

#include "nn/convolution/kernels/sizes.hpp"

namespace backplane::kernels {

Tensor differentiable_outputs(const Convolution& conv, const Tensor& images, const Tensor& weight);
Tensor differentiable_images(const Convolution& conv, const Tensor& outputs, const Tensor& weight);
Tensor differentiable_weight(const Convolution& conv, const Tensor& images, const Tensor& outputs);

}  // namespace backplane::kernels
