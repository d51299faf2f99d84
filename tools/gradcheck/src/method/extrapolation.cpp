#include "method/extrapolation.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

/// Roughness below this share of an output's size is taken for noise, and above it for the function itself.
constexpr double insignificant = 1e-3;

/// Two neighbouring rungs, extrapolated to a step of 0.
struct Level {
  double step;
  /// Richardson's estimate of the slope, good to the fourth order.
  double slope;
  /// The gap between the one-sided slopes: 0 unless there is a kink.
  double gap;
  double rounding;
  /// How far the neighbouring levels are from this one.
  double scatter = 0;
  double noise = 0;

  double smooth_error() const { return std::max({scatter, rounding, noise / step}); }
  double error() const { return std::max(smooth_error(), std::abs(gap)); }
  /// What a smooth curve leaves unexplained, in the output's own units.
  double residual() const { return std::max(scatter, std::abs(gap)) * step; }
};

double change_of(const Sample& sample) { return std::max(std::abs(sample.ahead), std::abs(sample.behind)); }

std::vector<Level> levels_of(std::span<const Sample> samples, const SampleContext& context) {
  const auto slope = [](const Sample& s) { return (s.ahead + s.behind) / (2 * s.step); };
  const auto bend = [](const Sample& s) { return (s.ahead - s.behind) / s.step; };
  std::vector<Level> levels;
  levels.reserve(samples.size());
  for (std::size_t k = 0; k + 1 < samples.size(); ++k) {
    const Sample& wide = samples[k];
    const Sample& narrow = samples[k + 1];
    const double r = wide.step / narrow.step;
    const double size = std::abs(context.value) + change_of(narrow);
    levels.push_back({narrow.step, (r * r * slope(narrow) - slope(wide)) / (r * r - 1),
                      (r * bend(narrow) - bend(wide)) / (r - 1),
                      (context.precision.epsilon * size + context.precision.smallest) / narrow.step});
  }
  for (std::size_t k = 0; k < levels.size(); ++k) {
    // A level at either end has its two neighbours on one side.
    const std::size_t first = std::min(k > 0 ? k - 1 : 0, levels.size() - 3);
    for (const Level& other : std::span(levels).subspan(first, 3)) {
      levels[k].scatter =
          std::max({levels[k].scatter, std::abs(other.slope - levels[k].slope), std::abs(other.gap - levels[k].gap)});
    }
  }
  return levels;
}

/// As the step grows, the residual of a smooth function or a kink grows with it, and that of noise does not. This is
/// the idea of Moré and Wild's difference table, with the ladder for the table.
void measure_noise(std::vector<Level>& levels, double size, const SampleContext& context) {
  constexpr std::size_t stalled_for = 3;
  // Three rungs multiply a kink's residual by 9.
  constexpr double most_growth = 4;
  // The rungs just below the best one are the first that show the noise unmixed with curvature.
  constexpr std::size_t reach_upwards = 6;
  for (std::size_t j = 2; j < levels.size(); ++j) {
    const double residual = levels[j].residual();
    const std::size_t above = std::min(j, stalled_for);
    const bool stalled = std::ranges::all_of(std::span(levels).subspan(j - above, above), [&](const Level& wider) {
      return wider.residual() <= most_growth * residual;
    });
    if (!stalled || (residual > insignificant * size && levels[j].step > context.fine_step)) continue;
    for (Level& level : std::span(levels).subspan(j - std::min(j, reach_upwards)))
      level.noise = std::max(level.noise, residual);
  }
}

/// An output that does not move at all may be rounded more coarsely than its size suggests, as log(1 + exp(-50)) is.
/// The first move that it does make shows how coarsely; failing that, its terms are taken to be as large as the inputs.
void allow_for_flatness(std::vector<Level>& levels, std::span<const Sample> samples, double size,
                        const SampleContext& context) {
  std::size_t flat_from = samples.size();
  while (flat_from > 0 && change_of(samples[flat_from - 1]) == 0) --flat_from;
  if (flat_from == samples.size()) return;
  double quantum = context.precision.epsilon * context.largest_input;
  const double first_move = flat_from > 0 ? change_of(samples[flat_from - 1]) : 0;
  // Seen from ten times its flat stretch, a staircase is a straight line, and a kink is not.
  const Sample& widest = samples.front();
  const bool is_staircase =
      widest.step > 10 * samples[flat_from].step && std::abs(widest.ahead - widest.behind) < 0.25 * change_of(widest);
  if (is_staircase || first_move <= std::max(insignificant * size, 64 * quantum))
    quantum = std::max(quantum, first_move);
  for (std::size_t k = flat_from > 0 ? flat_from - 1 : 0; k < levels.size(); ++k)
    levels[k].noise = std::max(levels[k].noise, quantum);
}

/// The best of some levels that agree.
Estimate estimate_from(std::span<const Level> plateau, double widest_slope) {
  const Level* best = &*std::ranges::min_element(plateau, {}, &Level::error);
  // At a kink every level has about the same error, the gap. The clearest of them tells whether it is one.
  const Level* clearest = best;
  for (const Level& level : plateau) {
    if (level.error() <= 2 * best->error() && level.smooth_error() < clearest->smooth_error()) clearest = &level;
  }
  const bool kink = std::abs(clearest->gap) > 2 * safety * clearest->smooth_error();
  if (kink) best = clearest;
  const double error = kink ? best->smooth_error() : best->error();
  // A slope of 0 has no share to be in doubt of: it is firm if the error is mere rounding, or vanishes with the step.
  const bool vanishes = error <= 2 * safety * best->rounding || error <= insignificant * widest_slope;
  const double doubt = safety * error / std::max(std::abs(best->slope), std::abs(best->gap));
  return {best->slope, best->error(), best->step, kink, vanishes ? 0 : doubt};
}

}  // namespace

std::vector<Estimate> extrapolate(std::span<const Sample> samples, const SampleContext& context) {
  std::vector<Level> levels = levels_of(samples, context);
  double size = std::abs(context.value);
  for (const Sample& sample : samples) size = std::max(size, change_of(sample));
  if (context.noise == Noise::measured) {
    measure_noise(levels, size, context);
    allow_for_flatness(levels, samples, size, context);
  }
  const bool never_moves = std::ranges::all_of(samples, [](const Sample& sample) { return change_of(sample) == 0; });
  const double widest_slope = never_moves ? infinity : change_of(samples.front()) / samples.front().step;

  // A larger step is trusted only while it agrees with all smaller ones. Where it does not, a new plateau begins: a
  // fine staircase has one slope seen from close by, and another from afar.
  // Without noise to allow for, the agreement can be closer, and tells more plateaus apart.
  const double trust = context.noise == Noise::measured ? safety : close_agreement;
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
    const bool settled = !estimate.kink && safety * estimate.error <= 0.05 * std::abs(estimate.value);
    if (estimates.empty() || settled) estimates.push_back(estimate);
    end = begin;
  }
  return estimates;
}

}  // namespace backplane::gradcheck
