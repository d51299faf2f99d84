// The three kernels of a convolution, on dense floating tensors.
#pragma once

#include <backplane/tensor.hpp>

#include "nn/window.hpp"

namespace backplane::kernels {

/// The checked sizes of a convolution.
struct Convolution {
  Convolution(Dims x, Dims weight, Dims stride, Dims padding, Dims dilation, int64_t group_count);

  Window window;
  int64_t images;
  int64_t groups;
  /// Channels in one group.
  int64_t in;
  int64_t out;
  /// Weights for one output.
  int64_t patch;
};

/// Fills `y`. The bias may be undefined.
void convolve(const Convolution& conv, const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& y);

/// `shape` is that of x.
Tensor conv_input_gradient(const Convolution& conv, const Tensor& grad, const Tensor& weight, Dims shape);

/// Fills those of the two gradients that are defined, in one pass over `grad`. Only the weight's needs x.
void conv_parameter_gradients(const Convolution& conv, const Tensor& grad, const Tensor& x, const Tensor& of_weight,
                              const Tensor& of_bias);

}  // namespace backplane::kernels
