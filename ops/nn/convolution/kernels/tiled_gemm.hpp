// A convolution and its two gradients as matrix products, on dense floating tensors.
#pragma once

#include <backplane/tensor.hpp>

#include "nn/convolution/kernels/sizes.hpp"

namespace backplane::kernels {

/// Fills `y`. The bias may be undefined.
void convolve(const Convolution& conv, const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& y);

/// `shape` is that of x.
Tensor conv_input_gradient(const Convolution& conv, const Tensor& grad, const Tensor& weight, Dims shape);

/// Fills those of the two gradients that are defined, in one pass over `grad`. Only the weight's needs x.
void conv_parameter_gradients(const Convolution& conv, const Tensor& grad, const Tensor& x, const Tensor& of_weight,
                              const Tensor& of_bias);

}  // namespace backplane::kernels
