// The iteration of L-BFGS, and when it stops.
#include "optimizers/lbfgs/minimize.hpp"

#include <optional>

#include "optimizers/lbfgs/inverse_hessian.hpp"
#include "optimizers/lbfgs/line_search.hpp"
#include "optimizers/lbfgs/scale_probe.hpp"

namespace backplane::host::fitting {
namespace {

/// Sets `meets_edge` if a trial leaves the function's domain.
std::optional<Iterate> descend(Objective& objective, const Iterate& from, const Vector& direction, bool& meets_edge) {
  const LinePoint start{0, from.value, inner(from.gradient, direction)};
  if (!(start.slope < 0) || !std::isfinite(start.slope)) return {};
  double longest = infinity;
  for (std::size_t i = 0; i < objective.box.lower.size(); ++i) {
    if (direction[i] != 0)
      longest = std::min(longest, objective.box.room(i, from.point[i], direction[i]) / direction[i]);
  }
  Iterate latest;
  double latest_step = 0;
  const auto evaluate = [&](double step) {
    Vector point = from.point;
    add_multiple(point, step, direction);
    latest = objective.at(std::move(point));
    latest_step = step;
    meets_edge = meets_edge || !std::isfinite(latest.value);
    return LinePoint{step, latest.value, inner(latest.gradient, direction)};
  };
  const double step =
      search_line(evaluate, start, 8 * objective.epsilon * std::abs(from.value), std::max(longest, 1.0));
  if (step == 0) return {};
  if (step != latest_step) evaluate(step);
  if (latest.point == from.point) return {};
  return latest;
}

class Minimizer {
 public:
  Minimizer(Objective& objective, Iterate& best, const LbfgsOptions& options)
      : objective_(objective),
        best_(best),
        options_(options),
        inverse_hessian_(best.point.size(), options.history),
        steepest_(best.point.size()) {}

  LbfgsReport run() {
    move_to(objective_.at(best_.point));
    require(std::isfinite(best_.value) && std::isfinite(max_abs(best_.gradient)), "lbfgs: at the start the value is ",
            best_.value, " and the gradient reaches ", max_abs(best_.gradient), ", but both must be finite");
    // With no steps to judge by, only a probe tells a start at the minimum from a function of tiny values.
    if (is_within_tolerance()) small_steps_ = patience();
    std::optional<LbfgsStop> stop;
    while (!stop) stop = iterate();
    if (stop == LbfgsStop::no_descent && objective_.refusal) throw Error(*objective_.refusal);
    report_.stop = *stop;
    report_.evaluations = objective_.evaluations;
    return report_;
  }

 private:
  std::optional<LbfgsStop> iterate() {
    if (report_.gradient_size == 0) return LbfgsStop::small_gradient;
    const Vector direction = inverse_hessian_.direction(best_, objective_);
    const double expected_gain = -inner(best_.gradient, direction);
    if (has_small_gradient(expected_gain)) return LbfgsStop::small_gradient;
    if (small_steps_ >= patience()) return examine_stall(true);
    if (report_.iterations == options_.max_iterations) return LbfgsStop::iteration_limit;

    objective_.refusal.reset();
    is_at_edge_ = false;
    std::optional<Iterate> next = descend(objective_, best_, direction, is_at_edge_);
    if (!next) {
      // The rounding error of a sum of many terms is many epsilons.
      const bool is_rounding = expected_gain <= 1000 * (objective_.noise(best_) + tolerated_change());
      if (is_rounding || small_steps_ > 0 || !inverse_hessian_.has_history())
        return examine_stall(is_rounding || small_steps_ > 0);
      inverse_hessian_.restart(inverse_hessian_.diagonal());
      return {};
    }
    count_progress(*next);
    inverse_hessian_.update(best_, *next);
    return accept(std::move(*next));
  }

  bool is_within_tolerance() const { return report_.gradient_size <= options_.gradient_tolerance; }
  double tolerated_change() const { return options_.value_tolerance * std::abs(best_.value); }

  /// One small decrease proves little in a narrow valley, so it takes several in a row to stop. It takes more if the
  /// tolerance is mere rounding, since the gradient may still lead off a plateau whose values all round alike.
  double patience() const { return options_.value_tolerance > objective_.epsilon ? 3 : 20; }

  /// The tolerance is in the function's own units, and those may make any slope look small. So it is tightened for a
  /// variable that is large or whose slope has never been, and the next step must promise next to nothing.
  bool has_small_gradient(double expected_gain) const {
    constexpr double ordinary_slope = 1e-3;
    constexpr double ordinary_size = 100;
    const double tolerance = options_.gradient_tolerance;
    if (!is_within_tolerance() || !inverse_hessian_.has_history()) return false;
    if (expected_gain > tolerance * std::max(std::abs(best_.value), tolerance * total_gain_)) return false;
    for (std::size_t i = 0; i < steepest_.size(); ++i) {
      const double unit =
          std::min(std::pow(steepest_[i] / ordinary_slope, 2), ordinary_size / std::abs(best_.point[i]));
      if (std::abs(best_.gradient[i]) > tolerance * unit && !objective_.is_held(best_, i)) return false;
    }
    return true;
  }

  void count_progress(const Iterate& next) {
    double gain = lowest_value_ - next.value;
    double negligible = std::max(tolerated_change(), objective_.epsilon * std::abs(best_.value));
    if (is_within_tolerance())
      negligible = std::max(negligible, std::pow(options_.gradient_tolerance, 2) * total_gain_);
    if (gain > negligible) {
      small_steps_ = 0;
    } else {
      // Slopes still show a gain that a large constant in the value hides.
      gain = sum_over(next.point.size(), [&](std::size_t i) {
        return (best_.point[i] - next.point[i]) * (best_.gradient[i] + next.gradient[i]) / 2;
      });
      const bool is_hidden =
          tolerated_change() == 0 && !is_within_tolerance() && gain > objective_.epsilon * total_gain_;
      small_steps_ += is_hidden ? 0.1 : 1;
    }
    total_gain_ += std::max(gain, 0.0);
  }

  /// Steps no longer help. That is the end only if it is not for want of the variables' scales.
  std::optional<LbfgsStop> examine_stall(bool looks_converged) {
    const LbfgsStop verdict = is_within_tolerance()             ? LbfgsStop::small_gradient
                              : looks_converged && !is_at_edge_ ? LbfgsStop::small_change
                                                                : LbfgsStop::no_descent;
    const double clear_gain = 16 * objective_.noise(best_) + tolerated_change();
    ProbedScales probed = probe_scales(objective_, best_, inverse_hessian_.diagonal());
    const bool has_gained = best_.value - probed.lowest.value > clear_gain;
    const bool is_worth_retrying = probed.found_longer_scale && value_at_last_probe_ - best_.value > clear_gain;
    if (!has_gained && !is_worth_retrying) return verdict;
    if (report_.iterations == options_.max_iterations) return LbfgsStop::iteration_limit;
    inverse_hessian_.restart(std::move(probed.diagonal));
    small_steps_ = 0;
    value_at_last_probe_ = best_.value;
    if (!has_gained) return {};
    total_gain_ += best_.value - probed.lowest.value;
    return accept(std::move(probed.lowest));
  }

  void move_to(Iterate next) {
    best_ = std::move(next);
    for (std::size_t i = 0; i < steepest_.size(); ++i)
      steepest_[i] = std::max(steepest_[i], std::abs(best_.gradient[i]));
    lowest_value_ = std::min(lowest_value_, best_.value);
    report_.value = best_.value;
    report_.gradient_size = max_abs(objective_.free_gradient(best_));
    report_.evaluations = objective_.evaluations;
  }

  std::optional<LbfgsStop> accept(Iterate next) {
    move_to(std::move(next));
    ++report_.iterations;
    const InferenceMode inference;
    if (options_.on_iteration && !options_.on_iteration(report_)) return LbfgsStop::by_callback;
    return {};
  }

  Objective& objective_;
  Iterate& best_;
  const LbfgsOptions& options_;
  InverseHessian inverse_hessian_;
  LbfgsReport report_;
  /// The largest magnitude that each variable's slope has had.
  Vector steepest_;
  /// A step within rounding may raise the value, and coming down again is no progress.
  double lowest_value_ = infinity;
  double total_gain_ = 0;
  double small_steps_ = 0;
  /// Steps that the edge of the function's domain cuts short are small wherever the minimum is.
  bool is_at_edge_ = false;
  double value_at_last_probe_ = infinity;
};

}  // namespace

LbfgsReport minimize(Objective& objective, Iterate& best, const LbfgsOptions& options) {
  return Minimizer(objective, best, options).run();
}

}  // namespace backplane::host::fitting
