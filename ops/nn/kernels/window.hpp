// A window that slides over the last one, two or three dims of images, in convolution and pooling.
#pragma once

#include <backplane/shape.hpp>

namespace backplane::kernels {

struct Interval {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  Interval within(Interval other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
  bool operator==(const Interval&) const = default;
};

/// Along one dim, tap t of output o reads input `o * stride + t * dilation - padding`. Whatever lies outside the input
/// is padding, so there may be more of it at the end than at the start.
struct WindowAxis {
  int64_t input = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
  int64_t output = 1;

  int64_t position(int64_t out, int64_t tap) const { return out * stride - padding + tap * dilation; }
  /// From the first tap to the last.
  int64_t span() const { return (kernel - 1) * dilation; }
  /// Whether each output reads just the input at its own place.
  bool is_identity() const { return kernel == 1 && stride == 1 && padding == 0 && output == input; }

  /// The outputs whose tap reads an element and not padding.
  Interval outputs_of(int64_t tap) const {
    const auto first_reaching = [&](int64_t distance) { return distance > 0 ? (distance - 1) / stride + 1 : 0; };
    return {first_reaching(-position(0, tap)), std::min(output, first_reaching(input - position(0, tap)))};
  }
  /// An output reads the first of these inputs, and on from there in steps of the dilation.
  Interval inputs_of(int64_t out) const {
    const int64_t start = position(out, 0);
    const int64_t end = start + std::min(span(), input - 1 - start) + 1;
    if (start >= 0) return {start, end};
    return {dilation == 1 ? 0 : dilation - 1 - (-start - 1) % dilation, end};
  }
};

/// As a caller gives them: each has one number for all the dims, or one for each.
struct WindowSettings {
  Dims kernel;
  Dims stride;
  Dims padding;
  Dims dilation;
};

/// Every rank is the case of three dims, of which the first ones may have size 1. So an "image" may be a signal or a
/// volume, and its "area" a length or a volume.
struct Window {
  int64_t rank;
  WindowAxis depth;
  WindowAxis vertical;
  WindowAxis horizontal;

  /// Checks the shape and each setting. The outputs are as many as the inputs, until the caller counts them.
  Window(int64_t dims, Dims images, const WindowSettings& settings);

  /// For a dim below `rank`.
  WindowAxis& axis(int64_t dim) { return dim == rank - 1 ? horizontal : dim == rank - 2 ? vertical : depth; }
  /// A member of each of the `rank` axes.
  Shape each(int64_t WindowAxis::*member) const {
    return Dims{depth.*member, vertical.*member, horizontal.*member}.last(rank);
  }

  int64_t input_area() const { return depth.input * vertical.input * horizontal.input; }
  int64_t output_area() const { return depth.output * vertical.output * horizontal.output; }
  /// `images` with the output's sizes in the window's dims.
  Shape output_shape(Dims images) const;
};

/// With an output for each place where the window fits in the padded images. `ceil_mode` adds one that sticks out, if
/// that begins before the padding at the end.
Window sliding_window(int64_t rank, Dims images, const WindowSettings& settings, bool ceil_mode = false);

/// Such as "height, width", for messages.
const char* window_dim_names(int64_t rank);
/// Refuses all but [channels, `rank` sizes above 0] and a batch of those.
void require_images(int64_t rank, Dims images);
/// One dim's number in a setting, which is refused if it is below `min` or has the wrong length.
int64_t window_setting(const char* name, Dims values, int64_t rank, int64_t dim, int64_t min);

}  // namespace backplane::kernels
