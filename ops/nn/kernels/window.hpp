// A window that slides over the last two dims of images, in convolution and pooling.
#pragma once

#include <backplane/shape.hpp>

namespace backplane::kernels {

struct Interval {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  Interval within(Interval other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
};

/// Along one dim, tap t of output o reads input `o * stride + t * dilation - padding`.
struct WindowAxis {
  int64_t input;
  int64_t kernel;
  int64_t stride;
  int64_t padding;
  int64_t dilation;
  int64_t output;

  int64_t position(int64_t out, int64_t tap) const { return out * stride + tap * dilation - padding; }
  /// The outputs whose tap reads an element and not padding.
  Interval outputs_of(int64_t tap) const {
    const auto first_reaching = [&](int64_t distance) { return distance > 0 ? (distance - 1) / stride + 1 : 0; };
    return {first_reaching(-position(0, tap)), std::min(output, first_reaching(input - position(0, tap)))};
  }
  /// The inputs under an output's window, which must not be dilated.
  Interval inputs_of(int64_t out) const { return Interval{position(out, 0), position(out, kernel)}.within({0, input}); }
};

struct Window {
  WindowAxis vertical;
  WindowAxis horizontal;

  /// Checks every argument. `images` is [channels, height, width] or a batch of those, and each of the lists has one
  /// number for both dims, or one for each.
  Window(Dims images, Dims kernel, Dims stride, Dims padding, Dims dilation);

  int64_t input_area() const { return vertical.input * horizontal.input; }
  int64_t output_area() const { return vertical.output * horizontal.output; }
  /// `images` with the output's height and width.
  Shape output_shape(Dims images) const;
};

}  // namespace backplane::kernels
