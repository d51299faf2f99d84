// fixed_point: plain iteration. An accelerated one could end at a fixed point that the iteration itself moves away
// from.
#include <backplane/autograd.hpp>
#include <backplane/equations.hpp>
#include <backplane/ops.hpp>

#include "checks.hpp"
#include "solvers/linear_system.hpp"

namespace backplane::host {
namespace {

/// Changes that shrink by a factor r each time add up to 1 / (1 - r) times the last, so a small change alone proves
/// little. The rate is taken over the later half of the run, where rounding error and oscillation hardly disturb it.
class ChangeHistory {
 public:
  void add(double change) {
    if (change < lowest_) lowest_at_ = changes_.size();
    lowest_ = std::min(lowest_, change);
    changes_.push_back(change);
  }

  /// The remaining error over the last change.
  double amplification() const {
    const std::size_t span = changes_.size() / 2;
    if (span < 2) return INFINITY;
    const double rate =
        std::pow(changes_.back() / changes_[changes_.size() - 1 - span], 1.0 / static_cast<double>(span));
    return rate < 1 ? 1 / (1 - rate) : INFINITY;
  }

  bool has_stalled() const { return changes_.size() > lowest_at_ + 20 + lowest_at_ / 4; }

 private:
  std::vector<double> changes_;
  double lowest_ = INFINITY;
  std::size_t lowest_at_ = 0;
};

Tensor iterate_to_limit(const VectorFunction& step, Tensor x, const FixedPointOptions& options) {
  const double epsilon = epsilon_of(x.dtype());
  const double tolerance = options.tolerance.value_or(x.dtype() == float64 ? 1e-12 : 1e-6);
  Tensor peaks = abs(x);
  ChangeHistory history;
  Tensor change;
  for (int64_t iteration = 1; iteration <= options.max_iterations; ++iteration) {
    const Tensor next = step(x);
    change = abs(next - std::exchange(x, next));
    require(std::isfinite(largest(change)), "fixed_point: did not converge: iteration ", iteration, " is not finite");
    if (largest(change) == 0) return x;
    peaks = maximum(std::move(peaks), abs(x));
    // An unknown that tends to 0 is done when it is within rounding of the largest value that it has had.
    const Tensor allowed = tolerance * abs(x) + epsilon * peaks + options.absolute_tolerance;
    history.add(largest(where(change == 0, 0, change / peaks)));
    if (largest(where(change == 0, 0, change / allowed)) * history.amplification() <= 1) return x;
    if (history.has_stalled() && largest(change) <= 256 * epsilon * largest(x)) return x;
  }
  fail("fixed_point: did not converge in ", options.max_iterations, " iterations: the last changed an unknown by ",
       largest(change), ". If the step does not contract, or does so slowly, use root on step(x) - x");
}

}  // namespace
}  // namespace backplane::host

namespace backplane::detail {

Leaves fixed_point_leaves(const FlatFunction& step, const Leaves& start, const FixedPointOptions& options) {
  const char* const who = "fixed_point";
  if (options.tolerance) host::require_fraction(who, "tolerance", *options.tolerance);
  host::require_not_negative(who, "absolute_tolerance", options.absolute_tolerance);
  host::require_at_least(who, "max_iterations", options.max_iterations, 1);
  host::validate(who, options.linear);
  const FlatFunction checked_step = host::keeping_shapes(who, step);
  Leaves unknowns = host::promoted_start(who, checked_step, start);
  {
    const InferenceMode numbers_only;
    const Tensor limit =
        host::iterate_to_limit(host::on_reals(who, checked_step, unknowns), host::to_reals(unknowns), options);
    unknowns = host::from_reals(unknowns, limit.clone());
  }
  const auto condition = [&](const Leaves& x) { return Leaves{host::to_reals(checked_step(x)) - host::to_reals(x)}; };
  return implicit_leaves(who, condition, unknowns, {.tolerance = host::already_checked, .linear = options.linear});
}

}  // namespace backplane::detail
