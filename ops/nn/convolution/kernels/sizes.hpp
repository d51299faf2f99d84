// The checked sizes of a convolution, which makes outputs of images. A transposed one makes images of outputs, and has
// the sizes of the convolution whose gradient it is.
#pragma once

#include <backplane/argument.hpp>

#include "nn/kernels/window.hpp"

namespace backplane::kernels {

struct Convolution {
  /// Of a call of conv1d, conv2d or conv3d.
  static Convolution of(int64_t rank, Dims x, Dims weight, Dims stride, OrString<Dims> padding, Dims dilation,
                        int64_t groups);
  /// Of a call of a transposed one, whose x is the outputs.
  static Convolution transposed(int64_t rank, Dims x, Dims weight, Dims stride, Dims padding, Dims output_padding,
                                Dims dilation, int64_t groups);
  /// For shapes that one of those has given. `padding` is that before each dim.
  static Convolution between(Dims images, Dims weight, Dims outputs, Dims stride, Dims padding, Dims dilation,
                             int64_t groups);

  Shape images_shape() const;
  Shape weight_shape() const;
  Shape outputs_shape() const;

  Window window;
  bool is_batched;
  int64_t images;
  int64_t groups;
  /// Channels in one group.
  int64_t in;
  int64_t out;
  /// Weights for one output.
  int64_t patch;
};

}  // namespace backplane::kernels
