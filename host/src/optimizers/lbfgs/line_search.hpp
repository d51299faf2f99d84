#pragma once

#include <functional>

namespace backplane::host::fitting {

/// A function along a line, at one distance from the start.
struct LinePoint {
  double step = 0;
  double value = 0;
  double slope = 0;
};

/// Looks for a step that meets the strong Wolfe conditions, starting with 1; `start.slope` is negative.
/// Values within `noise` of the start's count as equal to it, and the slope then decides alone. If no step meets both
/// conditions, it returns the best one with sufficient decrease, which may be 0. It stops at `longest`,
/// which is at least 1, if the function still falls there.
double search_line(const std::function<LinePoint(double step)>& evaluate, const LinePoint& start, double noise,
                   double longest);

}  // namespace backplane::host::fitting
