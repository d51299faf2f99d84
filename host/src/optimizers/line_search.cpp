// Bracketing and zooming, as in chapter 3 of Nocedal and Wright's Numerical Optimization.
#include "optimizers/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace backplane::host {
namespace {

constexpr double least_decrease = 1e-4;
constexpr double most_slope_left = 0.9;
constexpr int most_trials = 50;

bool is_finite(const LinePoint& point) { return std::isfinite(point.value) && std::isfinite(point.slope); }

/// Where the cubic through both points is lowest; NaN if it has no minimum.
double cubic_minimum(const LinePoint& a, const LinePoint& b) {
  const double mixed = a.slope + b.slope - 3 * (a.value - b.value) / (a.step - b.step);
  const double root = std::copysign(std::sqrt(mixed * mixed - a.slope * b.slope), b.step - a.step);
  return b.step - (b.step - a.step) * (b.slope + root - mixed) / (b.slope - a.slope + 2 * root);
}

/// Keeps away from both ends, so that the bracket shrinks.
double step_within(const LinePoint& low, const LinePoint& high) {
  const double share = (cubic_minimum(low, high) - low.step) / (high.step - low.step);
  const double blind_share = is_finite(high) ? 0.5 : 0.1;
  return std::lerp(low.step, high.step, std::isfinite(share) ? std::clamp(share, 0.1, 0.9) : blind_share);
}

double step_beyond(const LinePoint& previous, const LinePoint& last) {
  const double guess = cubic_minimum(previous, last);
  return guess > last.step ? std::clamp(guess, 2 * last.step, 10 * last.step) : 10 * last.step;
}

}  // namespace

double search_line(const std::function<LinePoint(double step)>& evaluate, const LinePoint& start, double noise) {
  // An acceptable step lies downhill from `low`, and short of `high` once there is one.
  LinePoint low = start;
  std::optional<LinePoint> high;
  double step = 1;
  for (int trial = 0; trial < most_trials; ++trial) {
    const LinePoint point = evaluate(step);
    const bool decreases = point.value <= start.value + least_decrease * step * start.slope && point.value < low.value;
    const bool is_level = std::abs(point.value - start.value) <= noise;
    const bool is_flatter = std::abs(point.slope) <= -most_slope_left * start.slope;
    if (is_finite(point) && is_flatter && (decreases || is_level)) return step;

    const LinePoint previous = low;
    const bool leads_on = decreases || (is_level && !high && point.slope < 0);
    if (!is_finite(point) || !leads_on) {
      high = point;
    } else {
      if (point.slope * (high ? high->step - low.step : 1) >= 0) high = low;
      low = point;
    }
    step = high ? step_within(low, *high) : step_beyond(previous, low);
    if (step == low.step || (high && step == high->step)) break;
  }
  return low.value < start.value ? low.step : 0;
}

}  // namespace backplane::host
