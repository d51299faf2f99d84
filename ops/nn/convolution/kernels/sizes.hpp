#pragma once

#include "nn/kernels/window.hpp"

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

}  // namespace backplane::kernels
