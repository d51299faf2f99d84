// How each mode of interpolation weighs the inputs along one axis.
#pragma once

#include <cstdint>
#include <optional>

#include "resampling/kernels/axis_map.hpp"

namespace backplane::kernels {

enum class Filter : uint8_t {
  nearest,
  nearest_exact,
  linear,
  cubic,
  /// The mean of every input that an output touches.
  area,
  /// The same, with each input weighted by its overlap.
  overlap,
  /// What OpenCV's resizing by area does on both axes once either of them grows.
  overlap_growing,
  antialiased_linear,
  antialiased_cubic,
  antialiased_lanczos,
};

struct AxisResizing {
  /// Both are positive.
  int64_t inputs;
  int64_t outputs;
  /// If it is given, it places the outputs, and not the ratio of the two sizes.
  std::optional<double> scale_factor;
  bool align_corners;
};

/// Nothing if the axis stays as it is.
std::optional<AxisMap> axis_map_for(Filter filter, const AxisResizing& axis);

}  // namespace backplane::kernels
