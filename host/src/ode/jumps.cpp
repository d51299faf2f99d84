#include "ode/jumps.hpp"

#include <backplane/ops.hpp>
#include <numeric>

#include "ode/vectors.hpp"

namespace backplane::host::ode {
namespace {

/// The largest weighted difference between two slopes.
double weighted_distance(const Tensor& a, const Tensor& b, std::span<const double> weights) {
  const std::span<const double> first = elements_of(a);
  const std::span<const double> second = elements_of(b);
  double largest = 0;
  for (std::size_t i = 0; i < weights.size(); ++i)
    largest = std::max(largest, weights[i] * std::abs(first[i] - second[i]));
  return largest;
}

}  // namespace

JumpFinder::Sample JumpFinder::sample(double t, const Tensor& rows) const {
  const int64_t n = problem_.tolerance.row_size();
  return {t, rows, slope_with_derivatives(*source_(System::no_stage, t, slice(rows, 0, 0, n)), line_, t, rows, n)};
}

void JumpFinder::examine(const AcceptedStep& accepted) {
  // A jump that matters is crossed only after the controller has failed at it. A rejection leaves at least a fifth of a
  // step, so the next attempt at the jump comes within five steps.
  if (accepted.steps_since_rejection > 6) return;
  const Tolerance& tolerance = problem_.tolerance;
  const int64_t n = tolerance.row_size();
  const double span = std::abs(problem_.times.back() - problem_.times.front());
  const std::vector<double> scales = tolerance.scales(accepted.start, accepted.end);
  largest_slopes_.resize(scales.size());

  for (int row = 0; row < (found_ ? found_->row : accepted.start.numel() / n); ++row) {
    Sample before = sample(accepted.step.start, slice(accepted.start, 0, 0, (row + 1) * n));
    Sample after = sample(accepted.step.end, slice(accepted.end, 0, 0, (row + 1) * n));
    // Only this row counts, and in it only changes that are neither rounding nor too small ever to matter.
    std::vector<double> weights(static_cast<std::size_t>(before.slope.numel()));
    for (auto i = static_cast<std::size_t>(row * n); i < weights.size(); ++i) {
      const double first = elements_of(before.slope)[i];
      const double change = std::abs(elements_of(after.slope)[i] - first);
      largest_slopes_[i] = std::max(largest_slopes_[i], std::abs(first));
      if (change > 1000 * tolerance.epsilon() * largest_slopes_[i] && change * span > 10 * scales[i])
        weights[i] = 1 / scales[i];
    }
    const auto distance = [&](const Tensor& a, const Tensor& b) { return weighted_distance(a, b, weights); };

    // Bisection keeps the half with the larger change. That shrinks with the interval, unless it is a jump.
    const double whole_change = distance(before.slope, after.slope);
    const auto is_jump = [&] { return distance(before.slope, after.slope) > whole_change / 10; };
    for (int halving = 0; halving < 40 && is_jump(); ++halving) {
      const Sample middle = sample(std::midpoint(before.t, after.t), (before.rows + after.rows) / 2);
      (distance(before.slope, middle.slope) > distance(middle.slope, after.slope) ? after : before) = middle;
    }
    if (!is_jump()) continue;
    const double jump = distance(before.slope, after.slope);
    if (moves(before, [&](const Tensor& slope) { return distance(before.slope, slope) / jump; }))
      found_ = {before.t, row};
  }
}

/// Nudges the state, and then the parameters, by their tolerance. From the very edge of a jump that moves with them,
/// one sense crosses it and the other changes next to nothing. From its very middle, where `sign` has a third value,
/// both senses cross, and unlike on a steep slope a longer nudge adds nothing.
bool JumpFinder::moves(const Sample& before, const std::function<double(const Tensor&)>& share_of_jump) {
  const auto crosses = [&](const auto& slope_after_nudge) {
    const double forth = share_of_jump(slope_after_nudge(1.0));
    const double back = share_of_jump(slope_after_nudge(-1.0));
    if (!(std::max(forth, back) > 0.5)) return false;
    return std::min(forth, back) < 0.1 ||
           share_of_jump(slope_after_nudge(forth > back ? 4.0 : -4.0)) < 1.5 * std::max(forth, back);
  };
  const int64_t n = problem_.tolerance.row_size();
  const std::vector<double> scales = problem_.tolerance.scales(before.rows, before.rows);
  const Tensor nudge = detail::generate(before.rows.shape(), [&](int64_t i) {
    return i < n
               ? scales[static_cast<std::size_t>(i)] * (generator_.below(2) == 0 ? 1 : -1) * (1 + generator_.uniform())
               : 0.0;
  });
  if (crosses([&](double sense) { return sample(before.t, before.rows + sense * nudge).slope; })) return true;

  const Tensor y = slice(before.rows, 0, 0, n);
  const SharedSlope record = source_(System::no_stage, before.t, y);
  const auto nudged = [&](double sense) { return line_.nudged(sense, problem_.tolerance.relative()); };
  // In a record, a mask that was cast to numbers is a constant, so the nudge would change no slope.
  if (record->switches_differ(before.t, y, nudged(1).values(), nudged(-1).values())) return true;
  return crosses(
      [&](double sense) { return slope_with_derivatives(*record, nudged(sense), before.t, before.rows, n); });
}

}  // namespace backplane::host::ode
