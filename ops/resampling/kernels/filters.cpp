#include "resampling/kernels/filters.hpp"

#include <cmath>
#include <numbers>

#include "resampling/kernels/cubic.hpp"

namespace backplane::kernels {
namespace {

/// The distance between neighbouring outputs, in inputs.
double step_of(const AxisResizing& axis) {
  const auto inputs = static_cast<double>(axis.inputs);
  const auto outputs = static_cast<double>(axis.outputs);
  if (axis.align_corners) return axis.outputs > 1 ? (inputs - 1) / (outputs - 1) : 0;
  return axis.scale_factor ? 1 / *axis.scale_factor : inputs / outputs;
}

/// Where an output lies, if input i lies at i.
double position_of(const AxisResizing& axis, double step, int64_t output) {
  return axis.align_corners ? step * output : step * (output + 0.5) - 0.5;
}

int64_t clamped_index(const AxisResizing& axis, double position) {
  return static_cast<int64_t>(std::clamp<double>(position, 0, axis.inputs - 1));
}

AxisMap nearest_map(const AxisResizing& axis, double offset) {
  // An output on the border between two inputs gets the one that PyTorch's float32 arithmetic picks, in any dtype.
  const bool fits_float32 = std::max(axis.inputs, axis.outputs) < (1 << std::numeric_limits<float>::digits);
  const auto rounded = [=](double value) { return fits_float32 ? static_cast<float>(value) : value; };
  const double step = rounded(step_of(axis));
  return AxisMap::of(axis.inputs, axis.outputs, 1, [&](int64_t output, const auto& add) {
    add(clamped_index(axis, rounded((output + offset) * step)), 1);
  });
}

AxisMap linear_map(const AxisResizing& axis) {
  const double step = step_of(axis);
  return AxisMap::of(axis.inputs, axis.outputs, 2, [&](int64_t output, const auto& add) {
    const double place = std::max(position_of(axis, step, output), 0.0);
    const int64_t first = clamped_index(axis, place);
    if (first == axis.inputs - 1) return add(first, 1);
    add(first, 1 - (place - first));
    add(first + 1, place - first);
  });
}

AxisMap cubic_map(const AxisResizing& axis) {
  const double step = step_of(axis);
  return AxisMap::of(axis.inputs, axis.outputs, 4, [&](int64_t output, const auto& add) {
    const double position = position_of(axis, step, output);
    const double whole = std::floor(position);
    double tap = whole - 1;
    for (const Cubic& weight : cubic_weights())
      add(clamped_index(axis, tap++), value_of_cubic(weight, position - whole));
  });
}

AxisMap area_map(const AxisResizing& axis) {
  const auto scaled = [&](int64_t output, int64_t rounding) {
    return static_cast<int64_t>((static_cast<__int128_t>(output) * axis.inputs + rounding) / axis.outputs);
  };
  return AxisMap::of(axis.inputs, axis.outputs, axis.inputs / axis.outputs + 2, [&](int64_t output, const auto& add) {
    const int64_t begin = scaled(output, 0);
    const int64_t end = scaled(output + 1, axis.outputs - 1);
    for (int64_t input = begin; input < end; ++input) add(input, 1.0 / (end - begin));
  });
}

/// This and the next have weights of float32 in any dtype, as in OpenCV and PyTorch.
AxisMap overlap_map(const AxisResizing& axis) {
  // OpenCV leaves out an input that it covers by no more than this.
  constexpr double negligible = 1e-3;
  const double step = step_of(axis);
  return AxisMap::of(axis.inputs, axis.outputs, clamped_index(axis, step) + 3, [&](int64_t output, const auto& add) {
    const double begin = step * output;
    const double end = std::min<double>(begin + step, axis.inputs);
    for (int64_t input = clamped_index(axis, begin); input < end; ++input) {
      const double overlap = std::min<double>(input + 1, end) - std::max<double>(input, begin);
      if (overlap > negligible) add(input, static_cast<float>(overlap / (end - begin)));
    }
  });
}

AxisMap overlap_growing_map(const AxisResizing& axis) {
  const double factor = axis.scale_factor.value_or(static_cast<double>(axis.outputs) / axis.inputs);
  return AxisMap::of(axis.inputs, axis.outputs, 2, [&](int64_t output, const auto& add) {
    const int64_t first = clamped_index(axis, output * (1 / factor));
    if (first == axis.inputs - 1) return add(first, 1);
    const auto beyond = static_cast<float>(std::max((output + 1) - (first + 1) * factor, 0.0));
    const float share = beyond - std::floor(beyond);
    add(first, 1 - share);
    add(first + 1, share);
  });
}

double triangle_filter(double distance) { return 1 - distance; }

/// Pillow's, which is softer than that of bicubic interpolation.
double cubic_filter(double distance) {
  constexpr std::array<Cubic, 4> weights = cubic_weights(-0.5);
  return distance < 1 ? value_of_cubic(weights[1], distance) : value_of_cubic(weights[0], distance - 1);
}

double lanczos_filter(double distance) {
  const double angle = std::numbers::pi * distance;
  return distance == 0 ? 1 : 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle);
}

/// The filter ends at `radius`. It is stretched by as much as the axis shrinks, and cut off at the borders.
AxisMap antialiased_map(const AxisResizing& axis, double (*filter)(double), double radius) {
  const double step = step_of(axis);
  const double stretch = std::max(step, 1.0);
  const double reach = radius * stretch;
  return AxisMap::of(axis.inputs, axis.outputs, clamped_index(axis, 2 * reach) + 3,
                     [&](int64_t output, const auto& add) {
                       const double centre = step * (output + 0.5);
                       const auto weight = [&](int64_t input) {
                         const double distance = std::abs(input + 0.5 - centre) / stretch;
                         return distance < radius ? filter(distance) : 0;
                       };
                       const int64_t first = clamped_index(axis, centre - reach + 0.5);
                       const int64_t last = clamped_index(axis, centre + reach - 0.5);
                       double total = 0;
                       for (int64_t input = first; input <= last; ++input) total += weight(input);
                       for (int64_t input = first; input <= last; ++input)
                         add(input, total != 0 ? weight(input) / total : 0);
                     });
}

}  // namespace

std::optional<AxisMap> axis_map_for(Filter filter, const AxisResizing& axis) {
  if (axis.inputs == axis.outputs && step_of(axis) == 1) return std::nullopt;
  switch (filter) {
    case Filter::nearest:
      return nearest_map(axis, 0);
    case Filter::nearest_exact:
      return nearest_map(axis, 0.5);
    case Filter::linear:
      return linear_map(axis);
    case Filter::cubic:
      return cubic_map(axis);
    case Filter::area:
      return area_map(axis);
    case Filter::overlap:
      return overlap_map(axis);
    case Filter::overlap_growing:
      return overlap_growing_map(axis);
    case Filter::antialiased_linear:
      return antialiased_map(axis, triangle_filter, 1);
    case Filter::antialiased_cubic:
      return antialiased_map(axis, cubic_filter, 2);
    case Filter::antialiased_lanczos:
      break;
  }
  return antialiased_map(axis, lanczos_filter, 3);
}

}  // namespace backplane::kernels
