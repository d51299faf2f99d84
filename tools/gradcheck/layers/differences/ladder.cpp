#include "differences/ladder.hpp"

#include <algorithm>

#include "differences/extrapolation.hpp"
#include "differences/regression.hpp"

namespace backplane::gradcheck {
namespace {

// Not 2, so that the steps do not resonate with binary rounding or with a period.
constexpr double ratio = 2.1;
// A function of a tiny x varies either on the scale of x, as log does, or on that of 1, as exp does. The steps between
// those are left out. These span 14 decades up from the smallest step, and 9 down from the largest.
constexpr double rungs_on_own_scale = 44;
constexpr std::size_t rungs_on_unit_scale = 28;
// The largest step, as a fraction of max(|x|, 1): large enough to rise above coarse rounding, but still local.
constexpr double max_relative_step = 0.3;
// Steps stop short of the edge of the range, where there is often a pole.
constexpr double max_fraction_of_room = 0.9;
// A smaller step would be distorted by the rounding of x itself.
constexpr double min_step_ulps = 8;
// 0 has no ulp to go by, so it counts as a value this much smaller than the rest of its input.
constexpr double relative_size_of_zero = 1e-3;
// These turn the largest step into the coarse scale, and along a direction into the fine one.
constexpr double coarse_scale_in_steps = 3;
constexpr double fine_scales_per_step = 10;

const Precision& reference_precision() {
  static const Precision precision = Precision::of(float64);
  return precision;
}

double smallest_step(const Probe& probe, const Precision& precision, std::size_t coordinate, double value) {
  const double size =
      value != 0 ? std::abs(value) : relative_size_of_zero * std::min(probe.typical_size(coordinate), 1.0);
  return min_step_ulps * precision.epsilon * std::max(size, precision.smallest);
}

}  // namespace

double largest_step(const Probe& probe, std::size_t coordinate, double value) {
  return std::min(max_relative_step * std::max(std::abs(value), 1.0),
                  max_fraction_of_room * probe.room(coordinate, value));
}

Vector random_direction(const Probe& probe, const Vector& x, std::size_t begin, std::size_t end, Generator& random,
                        Scale scale) {
  // A coordinate whose steps span less than this ratio is left out, since it would shorten the ladder for all others.
  const double min_span = probe.precision().is_half() ? 1 : 1e3;
  Vector direction(x.size());
  for (std::size_t j = begin; j < end; ++j) {
    const double own_step = scale == Scale::fine && x[j] != 0 ? max_relative_step * std::abs(x[j]) : infinity;
    const double length =
        random_sign(random) * between(random, 0.5, 1) * std::min(largest_step(probe, j, x[j]), own_step);
    if (std::abs(length) > min_span * smallest_step(probe, probe.input_at(j).precision, j, x[j])) direction[j] = length;
  }
  return direction;
}

Ladder::Ladder(Probe& probe, const Vector& x, const Vector& value, std::size_t coordinate)
    : probe_(probe), x_(x), value_(value), coordinate_(coordinate) {
  prepare_reference();
  const double epsilon = precision().epsilon;
  const double size = x[coordinate] != 0 ? std::abs(x[coordinate]) : probe.typical_size(coordinate);
  const double top = largest_step(probe, coordinate, x[coordinate]);
  fine_step_ = std::sqrt(epsilon) * size;
  choose_steps(top, smallest_step(probe, precision_of(coordinate), coordinate, x[coordinate]),
               {std::cbrt(epsilon) * coarse_scale_in_steps * top, std::cbrt(epsilon) * std::min(size, 1.0)});
}

Ladder::Ladder(Probe& probe, const Vector& x, const Vector& value, Vector direction)
    : probe_(probe), x_(x), value_(value), direction_(std::move(direction)) {
  prepare_reference();
  double bottom = 0;
  for (std::size_t j = 0; j < x.size(); ++j) {
    if (direction_[j] != 0)
      bottom = std::max(bottom, smallest_step(probe, precision_of(j), j, x[j]) / std::abs(direction_[j]));
  }
  const double epsilon = precision().epsilon;
  fine_step_ = bottom / (min_step_ulps * std::sqrt(epsilon));
  choose_steps(bottom > 0 ? 1 : 0, bottom,
               {std::cbrt(epsilon) * coarse_scale_in_steps, std::cbrt(epsilon) / fine_scales_per_step});
}

void Ladder::prepare_reference() {
  if (!probe_.problem().reference) return;
  reference_value_ = probe_.evaluate_reference(x_);
  if (reference_value_ && !std::isfinite(norm(*reference_value_))) reference_value_.reset();
}

const Precision& Ladder::precision() const { return reference_value_ ? reference_precision() : probe_.precision(); }

const Precision& Ladder::precision_of(std::size_t coordinate) const {
  return reference_value_ ? reference_precision() : probe_.input_at(coordinate).precision;
}

void Ladder::choose_even_steps(double top, double bottom) {
  const auto count = static_cast<std::size_t>(std::min<double>(regression_steps, top / (bottom / min_step_ulps)));
  steps_.clear();
  rungs_.clear();
  bottom_ = bottom;
  if (count < min_regression_steps) return;
  for (std::size_t k = count; k > 0; --k) steps_.push_back(top * static_cast<double>(k) / static_cast<double>(count));
  rungs_.resize(count);
  likely_ = {count / 2, 3 * count / 4};
}

void Ladder::choose_steps(double top, double bottom, std::array<double, 2> likely) {
  if (precision().is_half() && top > 0) return choose_even_steps(top, bottom);
  if (!(top > bottom)) return;
  const double own_top = bottom * std::pow(ratio, rungs_on_own_scale);
  double step = top;
  while (step >= bottom) {
    if (steps_.size() == rungs_on_unit_scale) step = std::min(step, own_top);
    steps_.push_back(step);
    step /= ratio;
  }
  rungs_.resize(steps_.size());
  for (std::size_t i = 0; i < likely.size(); ++i) {
    const auto above = std::ranges::count_if(steps_, [&](double each) { return each >= likely[i]; });
    likely_[i] = static_cast<std::size_t>(std::max<std::ptrdiff_t>(above - 1, 0));
  }
}

const Rung& Ladder::rung(std::size_t index) {
  if (rungs_[index]) return *rungs_[index];
  double step = steps_[index];
  Vector ahead = x_;
  Vector behind = x_;
  // Rounds the step on the side away from 0, where floats are sparser, so that it is exact on both sides.
  const auto move = [&](std::size_t j, double distance) {
    const Precision& precision = precision_of(j);
    const double size = std::abs(x_[j]);
    const double taken = std::copysign(precision.round(size + std::abs(distance)) - size, distance);
    ahead[j] = precision.round(x_[j] + taken);
    behind[j] = precision.round(x_[j] - taken);
  };
  if (coordinate_) {
    move(*coordinate_, step);
    step = (ahead[*coordinate_] - behind[*coordinate_]) / 2;
  }
  for (std::size_t j = 0; j < direction_.size(); ++j) {
    if (direction_[j] != 0) move(j, step * direction_[j]);
  }

  const auto change = [&](const Vector& at, double sign) {
    std::optional<Vector> values = reference_value_ ? probe_.evaluate_reference(at) : probe_.evaluate(at);
    if (!values) return Vector(value_.size(), not_a_number);
    for (std::size_t i = 0; i < value_.size(); ++i) (*values)[i] = sign * ((*values)[i] - base_value()[i]);
    return std::move(*values);
  };
  return rungs_[index].emplace(Rung{step, change(ahead, 1), change(behind, -1)});
}

std::vector<const Rung*> Ladder::all_rungs() {
  std::vector<const Rung*> all;
  all.reserve(rungs_.size());
  for (std::size_t i = 0; i < rungs_.size(); ++i) all.push_back(&rung(i));
  return all;
}

std::vector<Estimate> Ladder::estimates(std::size_t output, Noise noise) {
  // Steps beyond a value that is not finite have crossed a pole or left the domain, so they are discarded.
  std::vector<StepChange> samples;
  samples.reserve(rungs_.size());
  for (std::size_t i = 0; i < rungs_.size(); ++i) {
    const Rung& each = rung(i);
    samples.push_back({each.step, each.ahead[output], each.behind[output]});
    if (!std::isfinite(each.slope(output)) || !std::isfinite(each.slope_gap(output))) samples.clear();
  }
  if (samples.size() < min_rungs) return {Estimate{}};
  if (precision().is_half()) {
    const Estimate estimate = fit_slope(samples, value_[output], precision());
    return {noise == Noise::measured ? refined(estimate, output) : estimate};
  }
  if (largest_input_ == 0) largest_input_ = std::max(largest_of(x_), 1.0);
  return extrapolate(samples, {base_value()[output], precision(), fine_step_, largest_input_, noise});
}

Estimate Ladder::refined(const Estimate& coarse, std::size_t output) {
  // A function of a small x may vary on the scale of x, as a norm does. Steps on the scale of 1 then see only its
  // tails.
  const double own_scale = coordinate_ && x_[*coordinate_] != 0 ? std::abs(x_[*coordinate_]) : infinity;
  if (steps_.front() <= own_scale) return coarse;
  if (!finer_) {
    finer_ = std::make_shared<Ladder>(*this);
    finer_->choose_even_steps(std::max(steps_.back(), max_relative_step * own_scale), bottom_);
  }
  if (!finer_->has_room()) return coarse;
  const Estimate fine = finer_->estimates(output, Noise::measured).front();
  const bool agrees = std::abs(fine.value - coarse.value) <= safety_factor / 2 * (fine.error + coarse.error);
  return agrees || std::isnan(fine.value) ? coarse : fine;
}

std::optional<Estimate> Ladder::provisional_estimate(std::size_t output) {
  if (precision().is_half()) return std::nullopt;
  for (const Scale scale : both_scales) {
    const std::size_t first = std::min(std::max<std::size_t>(likely_index(scale), 1) - 1, rungs_.size() - 3);
    std::array<StepChange, 3> samples{};
    for (std::size_t k = 0; k < samples.size(); ++k) {
      const Rung& each = rung(first + k);
      samples[k] = {each.step, each.ahead[output], each.behind[output]};
    }
    const Estimate estimate = extrapolate_once(samples, base_value()[output], precision());
    if (estimate.relative_error <= std::sqrt(precision().rtol) / safety_factor) return estimate;
  }
  return std::nullopt;
}

double Ladder::steepest_slope() {
  // Near a pole every larger step would straddle it.
  const Rung& smallest = rung(rungs_.size() - min_rungs);
  double steepest = 0;
  for (std::size_t i = 0; i < value_.size(); ++i) steepest = std::fmax(steepest, std::abs(smallest.slope(i)));
  return steepest;
}

}  // namespace backplane::gradcheck
