#include "differences/regression.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

struct Coefficient {
  double value;
  double standard_error;
};

void remove_component(Vector& from, const Vector& along) {
  const double weight = dot(from, along) / dot(along, along);
  for (std::size_t i = 0; i < from.size(); ++i) from[i] -= weight * along[i];
}

/// The coefficient of h in the least-squares fit of `data` by h and `other_powers` of h, by Gram-Schmidt.
Coefficient fit_linear_term(const Vector& steps, Vector data, std::initializer_list<int> other_powers,
                            double min_noise) {
  Vector linear = steps;
  std::vector<Vector> others;
  for (const int power : other_powers) {
    Vector column = steps;
    for (double& each : column) each = std::pow(each / steps.front(), power);
    for (const Vector& earlier : others) remove_component(column, earlier);
    remove_component(linear, column);
    remove_component(data, column);
    others.push_back(std::move(column));
  }
  const double value = dot(data, linear) / dot(linear, linear);
  remove_component(data, linear);
  const double noise = norm(data) / std::sqrt(static_cast<double>(steps.size() - other_powers.size() - 1));
  return {value, std::max(noise, min_noise) / norm(linear)};
}

Estimate fit_window(std::span<const StepChange> samples, double value, const Precision& precision) {
  Vector steps;
  Vector odd;
  Vector even;
  for (const StepChange& sample : samples) {
    steps.push_back(sample.step);
    odd.push_back((sample.ahead + sample.behind) / 2);
    even.push_back((sample.ahead - sample.behind) / 2);
  }
  // The deviation of the mean of two rounding errors, each uniform over an ulp of at least epsilon |f| / 2.
  const double rounding = precision.epsilon * std::max(std::abs(value), precision.smallest) / std::sqrt(96.0);
  // An output that hardly moves rounds the same way at every step, and such errors do not average out.
  const bool averages = largest_of(odd) > 4 * precision.epsilon * std::abs(value);
  const double min_noise = averages ? rounding : rounding * std::sqrt(static_cast<double>(steps.size()));
  const Coefficient slope = fit_linear_term(steps, odd, {3}, min_noise);
  // A kink adds |h| to the even part. The constant is the rounding of the value at the point itself.
  const Coefficient half_gap = fit_linear_term(steps, even, {0, 2}, min_noise);
  const bool is_kink = std::abs(half_gap.value) > safety_factor * half_gap.standard_error;
  const double error = is_kink ? std::max(slope.standard_error, 2 * std::abs(half_gap.value)) : slope.standard_error;
  const bool vanishes = largest_of(odd) <= precision.epsilon * std::abs(value) && !is_kink;
  return {slope.value, error, steps.front(), false, vanishes ? 0 : safety_factor * error / std::abs(slope.value)};
}

/// Whether the point stands out from all samples alike, as the top of a peak does that is narrower than any step.
bool hides_structure(std::span<const StepChange> samples, double value, const Precision& precision) {
  Vector even;
  for (const StepChange& sample : samples) even.push_back((sample.ahead - sample.behind) / 2);
  const auto [low, high] = std::ranges::minmax(even);
  return std::abs(low + high) / 2 > safety_factor * ((high - low) / 2 + precision.epsilon * std::abs(value));
}

}  // namespace

Estimate fit_slope(std::span<const StepChange> samples, double value, const Precision& precision) {
  if (samples.size() < min_regression_steps || hides_structure(samples.last(min_regression_steps), value, precision))
    return {};
  // A wider window is more accurate, for as long as it agrees with the narrower ones.
  Estimate best = fit_window(samples.last(min_regression_steps), value, precision);
  for (std::size_t count = min_regression_steps; count < samples.size();) {
    count = std::min(2 * count, samples.size());
    const Estimate wider = fit_window(samples.last(count), value, precision);
    if (!(std::abs(wider.value - best.value) <= safety_factor / 2 * best.error)) break;
    if (wider.error < best.error) best = wider;
  }
  return best;
}

}  // namespace backplane::gradcheck
