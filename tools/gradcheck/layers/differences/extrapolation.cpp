#include "differences/extrapolation.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

/// Roughness below this fraction of an output's size is taken for noise, and above it for the function's own shape.
constexpr double max_relative_noise = 1e-3;
/// A gap between the one-sided slopes is a kink only if it is well clear of the errors of both sides.
constexpr double min_kink_gap_in_errors = 2 * safety_factor;
/// Levels whose errors are within this factor are equally good, since errors are only estimates.
constexpr double similar_error_factor = 2;
/// An error within this many roundings of the output is as small as an error can be.
constexpr double max_roundings_in_exact_slope = 2 * safety_factor;

/// Two neighbouring rungs, extrapolated to a step of 0.
struct Level {
  double step;
  /// Richardson's estimate of the slope, good to the fourth order.
  double slope;
  /// The gap between the one-sided slopes: 0 unless there is a kink.
  double gap;
  double rounding;
  /// How far the output moves over the step.
  double change;
  /// How far the neighbouring levels are from this one.
  double scatter = 0;
  double noise = 0;

  double smooth_error() const { return std::max({scatter, rounding, noise / step}); }
  double error() const { return std::max(smooth_error(), std::abs(gap)); }
  /// How far the samples are from a smooth curve, in the units of the output.
  double residual() const { return std::max(scatter, std::abs(gap)) * step; }
};

double change_of(const StepChange& sample) { return std::max(std::abs(sample.ahead), std::abs(sample.behind)); }

std::vector<Level> levels_of(std::span<const StepChange> samples, const ExtrapolationContext& context) {
  const auto slope = [](const StepChange& s) { return (s.ahead + s.behind) / (2 * s.step); };
  const auto slope_gap = [](const StepChange& s) { return (s.ahead - s.behind) / s.step; };
  std::vector<Level> levels;
  levels.reserve(samples.size());
  for (std::size_t k = 0; k + 1 < samples.size(); ++k) {
    const StepChange& wide = samples[k];
    const StepChange& narrow = samples[k + 1];
    const double r = wide.step / narrow.step;
    const double size = std::abs(context.value) + change_of(narrow);
    levels.push_back({narrow.step, (r * r * slope(narrow) - slope(wide)) / (r * r - 1),
                      (r * slope_gap(narrow) - slope_gap(wide)) / (r - 1),
                      (context.precision.epsilon * size + context.precision.smallest) / narrow.step,
                      change_of(narrow)});
  }
  for (std::size_t k = 0; k < levels.size() && levels.size() >= 3; ++k) {
    // A level at either end has its two neighbours on one side.
    const std::size_t first = std::min(k > 0 ? k - 1 : 0, levels.size() - 3);
    for (const Level& other : std::span(levels).subspan(first, 3)) {
      levels[k].scatter =
          std::max({levels[k].scatter, std::abs(other.slope - levels[k].slope), std::abs(other.gap - levels[k].gap)});
    }
  }
  return levels;
}

/// Estimates the noise in the function's values. As the step grows, the residual of a smooth function or a kink grows
/// with it, while that of noise stays level. This is the idea of Moré and Wild's difference table, applied to the
/// ladder.
void measure_noise(std::vector<Level>& levels, double size, const ExtrapolationContext& context) {
  constexpr std::size_t plateau_rungs = 3;
  // Over three rungs, a kink's residual grows by 2.1^3 = 9 and a smooth function's by far more. Noise stays below this.
  constexpr double max_growth = 4;
  // Noise shows clearly only at steps below the best one, where curvature has died out. It is there at larger steps
  // too, so it is applied to this many of them.
  constexpr std::size_t larger_rungs_affected = 6;
  for (std::size_t j = 2; j < levels.size(); ++j) {
    const double residual = levels[j].residual();
    const std::size_t above = std::min(j, plateau_rungs);
    const bool stalled = std::ranges::all_of(std::span(levels).subspan(j - above, above), [&](const Level& wider) {
      return wider.residual() <= max_growth * residual;
    });
    if (!stalled || (residual > max_relative_noise * size && levels[j].step > context.fine_step)) continue;
    // The rounding of a huge change is not there at smaller steps.
    if (residual <= context.precision.accumulated_roundings * context.precision.epsilon * levels[j].change &&
        levels[j].change > std::abs(context.value))
      continue;
    for (Level& level : std::span(levels).subspan(j - std::min(j, larger_rungs_affected)))
      level.noise = std::max(level.noise, residual);
  }
}

/// Handles an output that does not change at all at small steps. It may be rounded more coarsely than its size
/// suggests, as log(1 + exp(-50)) is. Its first change, as the step grows, shows that quantum. If there is none, the
/// quantum is taken to be an ulp of the largest input.
void allow_for_flatness(std::vector<Level>& levels, std::span<const StepChange> samples, double size,
                        const ExtrapolationContext& context) {
  std::size_t flat_from = samples.size();
  while (flat_from > 0 && change_of(samples[flat_from - 1]) == 0) --flat_from;
  if (flat_from == samples.size()) return;
  double quantum = context.precision.epsilon * context.largest_input;
  const double first_move = flat_from > 0 ? change_of(samples[flat_from - 1]) : 0;
  // At ten times the width of its flat stretch, a staircase looks like a straight line: it rises about equally on both
  // sides. A flat stretch that ends in a kink, as in relu, does not.
  constexpr double min_stairs = 10;
  constexpr double max_asymmetry = 0.25;
  const StepChange& widest = samples.front();
  const bool is_staircase = widest.step > min_stairs * samples[flat_from].step &&
                            std::abs(widest.ahead - widest.behind) < max_asymmetry * change_of(widest);
  const bool is_rounding = first_move <= context.precision.accumulated_roundings * quantum;
  // Stairs as low as the rounding of 1, as in exp(x) - 1 at 0, are never the function's own shape.
  if (context.noise == Noise::assumed && !(is_staircase && is_rounding)) return;
  if (is_staircase || is_rounding || first_move <= max_relative_noise * size) quantum = std::max(quantum, first_move);
  for (std::size_t k = flat_from > 0 ? flat_from - 1 : 0; k < levels.size(); ++k)
    levels[k].noise = std::max(levels[k].noise, quantum);
}

/// Handles a staircase whose stairs slope. In a tail of x * (1 + tanh(x)), the second factor is a few ulps of 1, and
/// stays the same over the small steps. They then give an exact slope, but that of the rounded function. The first step
/// that reaches the next stair is off by far more than any smaller one, and yet by no more than a rounding of the
/// inputs.
void allow_for_sloping_stairs(std::vector<Level>& levels, const ExtrapolationContext& context) {
  // From one rung to the next, a smooth function's residual grows by 2.1^5 = 41 at most.
  constexpr double min_jump_in_roundings = 1e3;
  // The ladder of a tiny input leaves out many decades, across which any residual jumps.
  constexpr double max_step_ratio = 3;
  const Precision& precision = context.precision;
  const auto roundings = [&](std::size_t k) { return levels[k].residual() / (levels[k].rounding * levels[k].step); };
  std::size_t exact_from = levels.size();
  while (exact_from > 0 && roundings(exact_from - 1) <= precision.output_roundings) --exact_from;
  if (exact_from == 0 || exact_from == levels.size()) return;
  const std::size_t first = exact_from - 1;
  // A residual depends on the three rungs above its own.
  const bool skips_decades =
      levels[first - std::min<std::size_t>(first, 3)].step > std::pow(max_step_ratio, 4) * levels[exact_from].step;
  const double jump = levels[first].residual();
  if (roundings(first) < min_jump_in_roundings || skips_decades ||
      jump > precision.output_roundings * precision.epsilon * context.largest_input)
    return;
  for (Level& level : std::span(levels).subspan(first)) level.noise = std::max(level.noise, jump);
}

/// The estimate of the most accurate level of a plateau.
Estimate estimate_from(std::span<const Level> plateau, double widest_slope) {
  const Level* best = &*std::ranges::min_element(plateau, {}, &Level::error);
  // At a kink the gap dominates the error of every level. So among the best levels, the one with the smallest other
  // errors decides whether there is a kink.
  const Level* clearest = best;
  for (const Level& level : plateau) {
    if (level.error() <= similar_error_factor * best->error() && level.smooth_error() < clearest->smooth_error())
      clearest = &level;
  }
  const bool kink = std::abs(clearest->gap) > min_kink_gap_in_errors * clearest->smooth_error();
  if (kink) best = clearest;
  const double error = kink ? best->smooth_error() : best->error();
  // The relative error of a slope of 0 is undefined. It counts as 0 if the absolute error is only rounding, or is
  // negligible beside the slope over the largest step, as for x^3 at 0.
  const bool vanishes =
      error <= max_roundings_in_exact_slope * best->rounding || error <= max_relative_noise * widest_slope;
  const double relative_error = safety_factor * error / std::max(std::abs(best->slope), std::abs(best->gap));
  return {best->slope, best->error(), best->step, kink, vanishes ? 0 : relative_error};
}

}  // namespace

Estimate extrapolate_once(std::span<const StepChange, 3> samples, double value, const Precision& precision) {
  std::vector<Level> levels = levels_of(samples, {value, precision, 0, 0, Noise::assumed});
  Level& level = levels.front();
  level.scatter = std::abs(levels.back().slope - level.slope) + std::abs(levels.back().gap);
  return {level.slope, level.error(), level.step, false, safety_factor * level.error() / std::abs(level.slope)};
}

std::vector<Estimate> extrapolate(std::span<const StepChange> samples, const ExtrapolationContext& context) {
  std::vector<Level> levels = levels_of(samples, context);
  double size = std::abs(context.value);
  for (const StepChange& sample : samples) size = std::max(size, change_of(sample));
  if (context.noise == Noise::measured) measure_noise(levels, size, context);
  if (context.noise == Noise::measured) allow_for_sloping_stairs(levels, context);
  allow_for_flatness(levels, samples, size, context);
  const bool never_moves =
      std::ranges::all_of(samples, [](const StepChange& sample) { return change_of(sample) == 0; });
  const double widest_slope = never_moves ? infinity : change_of(samples.front()) / samples.front().step;

  // Groups the levels into plateaus, from the smallest step up. A level joins a plateau while its error interval
  // overlaps those of all smaller steps in it. There can be several: a fine staircase has slope 0 from close by, and
  // another from afar. Without measured noise the intervals are narrower, which separates more plateaus.
  const double trust = context.noise == Noise::measured ? safety_factor : close_agreement;
  std::vector<Estimate> estimates;
  for (std::size_t end = levels.size(); end > 0;) {
    double low = -infinity;
    double high = infinity;
    std::size_t begin = end;
    for (; begin > 0; --begin) {
      const Level& level = levels[begin - 1];
      low = std::max(low, level.slope - trust * level.error());
      high = std::min(high, level.slope + trust * level.error());
      if (low > high) break;
    }
    begin = std::min(begin, end - 1);
    const Estimate estimate = estimate_from(std::span(levels).subspan(begin, end - begin), widest_slope);
    const bool reliable =
        !estimate.kink && safety_factor * estimate.error <= max_reliable_error * std::abs(estimate.value);
    if (estimates.empty() || reliable) estimates.push_back(estimate);
    end = begin;
  }
  return estimates;
}

}  // namespace backplane::gradcheck
