// Bracketing and zooming, as in chapter 3 of Nocedal and Wright's Numerical Optimization.
#include "optimizers/lbfgs/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace backplane::host::fitting {
namespace {

/// c1 and c2 of the strong Wolfe conditions: f(step) <= f(0) + c1 step f'(0), and |f'(step)| <= c2 |f'(0)|.
constexpr double sufficient_decrease = 1e-4;
constexpr double curvature_ratio = 0.9;
constexpr int max_trials = 50;

bool is_finite(const LinePoint& point) { return std::isfinite(point.value) && std::isfinite(point.slope); }

/// Where the cubic through both points is lowest; NaN if it has no minimum.
double cubic_minimum(const LinePoint& a, const LinePoint& b) {
  const double mixed = a.slope + b.slope - 3 * (a.value - b.value) / (a.step - b.step);
  const double root = std::copysign(std::sqrt(mixed * mixed - a.slope * b.slope), b.step - a.step);
  return b.step - (b.step - a.step) * (b.slope + root - mixed) / (b.slope - a.slope + 2 * root);
}

/// The cubic's minimum, kept away from both ends so that the bracket shrinks. If there is none it bisects, or retreats
/// most of the way from a point that is not finite.
double interpolate(const LinePoint& low, const LinePoint& high) {
  const double width = high.step - low.step;
  double fraction = (cubic_minimum(low, high) - low.step) / width;
  if (high.value > low.value) {
    // The choice of Moré and Thuente: a cubic trusts the slope up a steep wall too much, so it is drawn to the
    // parabola.
    const double parabola = low.slope * width / (low.slope * width - (high.value - low.value)) / 2;
    if (parabola < fraction) fraction = (fraction + parabola) / 2;
  }
  const double fallback = is_finite(high) ? 0.5 : 0.1;
  return std::lerp(low.step, high.step, std::isfinite(fraction) ? std::clamp(fraction, 0.01, 0.9) : fallback);
}

double extrapolate(const LinePoint& previous, const LinePoint& last) {
  const double guess = cubic_minimum(previous, last);
  return guess > last.step ? std::clamp(guess, 2 * last.step, 10 * last.step) : 10 * last.step;
}

}  // namespace

double search_line(const std::function<LinePoint(double step)>& evaluate, const LinePoint& start, double noise,
                   double longest) {
  // An acceptable step lies downhill from `low`, and short of `high` once there is one.
  LinePoint low = start;
  std::optional<LinePoint> high;
  double step = 1;
  for (int trial = 0; trial < max_trials; ++trial) {
    const LinePoint point = evaluate(step);
    const bool decreases =
        point.value <= start.value + sufficient_decrease * step * start.slope && point.value < low.value;
    const bool is_within_noise = std::abs(point.value - start.value) <= noise;
    const bool meets_curvature =
        std::abs(point.slope) <= -curvature_ratio * start.slope || (step == longest && point.slope < 0);
    if (is_finite(point) && meets_curvature && (decreases || is_within_noise)) return step;

    const LinePoint previous = low;
    const bool is_new_low = decreases || (is_within_noise && !high && point.slope < 0);
    if (!is_finite(point) || !is_new_low) {
      high = point;
    } else {
      if (point.slope * (high ? high->step - low.step : 1) >= 0) high = low;
      low = point;
    }
    // Values cannot tell the points of such a bracket apart, and the slopes have had their chance.
    if (high && trial >= 4 && -start.slope * std::max(low.step, high->step) < noise) break;
    step = high ? interpolate(low, *high) : std::min(extrapolate(previous, low), longest);
    if (step == low.step || (high && step == high->step)) break;
  }
  return low.value < start.value ? low.step : 0;
}

}  // namespace backplane::host::fitting
