#include <backplane/lbfgs.hpp>
#include <backplane/ops.hpp>
#include <deque>
#include <limits>

#include "checks.hpp"
#include "optimizers/line_search.hpp"
#include "transforms/nesting.hpp"

namespace backplane {
namespace {

/// A point, with its value and gradient. Vectors are float64 whatever the parameters are.
struct Iterate {
  Tensor point;
  double value = 0;
  Tensor gradient;
};

double epsilon_of(DType dtype) {
  require(!is_complex(dtype), "lbfgs: takes only real variables; optimise view_as_real of the complex ones");
  return dispatch_floating(dtype, []<class T>() -> double { return std::numeric_limits<T>::epsilon(); });
}

double inner(const Tensor& a, const Tensor& b) { return sum(a * b).item(); }
double max_abs(const Tensor& vector) { return vector.numel() > 0 ? amax(abs(vector)).item() : 0; }

/// The loss as a function of one vector.
class Objective {
 public:
  Objective(const std::function<Tensor()>& loss, TensorList parameters) : loss_(loss) {
    host::require_updatable("lbfgs", parameters);
    std::ranges::copy_if(parameters, std::back_inserter(trainable_), [](const Tensor& x) { return x.requires_grad(); });
    require(!trainable_.empty(), "lbfgs: no parameter requires gradients");
    if (const auto aliased = host::find_aliased_pair(parameters)) {
      fail("lbfgs: parameters ", aliased->first, " and ", aliased->second,
           " are views of the same elements; pass one, and view it in the loss");
    }
    for (const Tensor& parameter : trainable_) point_epsilon = std::max(point_epsilon, epsilon_of(parameter.dtype()));
  }

  Tensor point() const { return to_flat(trainable_).to(float64); }
  void move_to(const Tensor& point) const {
    const std::vector<Tensor> parts = from_flat(trainable_, point);
    for (std::size_t i = 0; i < parts.size(); ++i) trainable_[i].copy_from(parts[i]);
  }

  Iterate at(const Tensor& point) {
    move_to(point);
    ++evaluations;
    const Tensor loss = [&] {
      const GradMode recording(true);
      host::RunningTransform running;
      return loss_();
    }();
    const bool is_scalar = loss.defined() && loss.numel() == 1;
    // A function may guard its domain by returning a constant infinity.
    if (is_scalar && !loss.requires_grad() && !std::isfinite(loss.item())) {
      return {this->point(), loss.item(), full(point.shape(), std::numeric_limits<double>::quiet_NaN(), float64)};
    }
    require(is_scalar && loss.requires_grad(),
            "lbfgs: the function must return a scalar that was computed from the parameters");
    epsilon = epsilon_of(loss.dtype());
    // The point is read back, since float32 parameters have rounded it.
    return {this->point(), loss.item(), to_flat(grad({loss}, trainable_, {}, {.allow_unused = true})).to(float64)};
  }

  int64_t evaluations = 0;
  /// The machine epsilon of the loss's dtype, and of the narrowest parameter's.
  double epsilon = 0;
  double point_epsilon = 0;

 private:
  const std::function<Tensor()>& loss_;
  std::vector<Tensor> trainable_;
};

/// The latest steps s and changes y of the gradient, from which the inverse Hessian is approximated.
class InverseHessian {
 public:
  explicit InverseHessian(int64_t capacity) : capacity_(capacity) {}

  bool has_history() const { return !pairs_.empty(); }
  void reset() { pairs_.clear(); }

  void update(const Iterate& before, const Iterate& after) {
    Pair pair{after.point - before.point, after.gradient - before.gradient};
    pair.product = inner(pair.step, pair.change);
    // The curvature condition: unless s.y is clearly positive, the approximation would not stay positive definite.
    if (!(pair.product > -1e-10 * inner(pair.step, before.gradient)) || !std::isnormal(pair.product)) return;
    pairs_.push_back(std::move(pair));
    if (std::ssize(pairs_) > capacity_) pairs_.pop_front();
  }

  /// The two-loop recursion. With no history, steepest descent, scaled so that its largest element is 1.
  Tensor direction(const Tensor& gradient) const {
    if (pairs_.empty()) return gradient / -max_abs(gradient);
    Tensor result = -gradient;
    std::vector<double> weights(pairs_.size());
    for (std::size_t i = pairs_.size(); i-- > 0;) {
      weights[i] = inner(pairs_[i].step, result) / pairs_[i].product;
      result = std::move(result) - weights[i] * pairs_[i].change;
    }
    result = std::move(result) * (pairs_.back().product / inner(pairs_.back().change, pairs_.back().change));
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      const double excess = inner(pairs_[i].change, result) / pairs_[i].product;
      result = std::move(result) + (weights[i] - excess) * pairs_[i].step;
    }
    return result;
  }

 private:
  struct Pair {
    Tensor step;
    Tensor change;
    double product = 0;
  };

  int64_t capacity_;
  std::deque<Pair> pairs_;
};

std::optional<Iterate> descend(Objective& objective, const Iterate& from, const Tensor& direction) {
  const host::LinePoint start{0, from.value, inner(from.gradient, direction)};
  if (!(start.slope < 0)) return {};
  Iterate latest;
  double latest_step = 0;
  const auto evaluate = [&](double step) {
    latest = objective.at(from.point + step * direction);
    latest_step = step;
    return host::LinePoint{step, latest.value, inner(latest.gradient, direction)};
  };
  const double step = host::search_line(evaluate, start, 8 * objective.epsilon * std::abs(from.value));
  if (step == 0) return {};
  if (step != latest_step) evaluate(step);
  return latest;
}

/// Keeps `best` up to date, so that the caller can restore it after an exception.
LbfgsReport minimize(Objective& objective, Iterate& best, const LbfgsOptions& options) {
  best = objective.at(best.point);
  LbfgsReport report;
  const auto update_report = [&] {
    report.value = best.value;
    report.gradient_size = max_abs(best.gradient);
    report.evaluations = objective.evaluations;
  };
  const auto stop = [&](LbfgsStop reason) {
    update_report();
    report.stop = reason;
    return report;
  };
  update_report();
  require(std::isfinite(report.value) && std::isfinite(report.gradient_size), "lbfgs: at the start the value is ",
          report.value, " and the gradient reaches ", report.gradient_size, ", but both must be finite");

  InverseHessian inverse_hessian(options.history);
  // One small decrease proves little in a narrow valley, so it takes several in a row to stop. It takes more if the
  // tolerance is mere rounding, since the gradient may still lead off a plateau whose values all round alike.
  const int patience = options.value_tolerance > objective.epsilon ? 3 : 20;
  int small_steps = 0;
  while (report.gradient_size > options.gradient_tolerance) {
    if (small_steps >= patience) return stop(LbfgsStop::small_change);
    if (report.iterations == options.max_iterations) return stop(LbfgsStop::iteration_limit);
    const Tensor direction = inverse_hessian.direction(best.gradient);
    const double negligible = std::max(options.value_tolerance, objective.epsilon) * std::abs(best.value);
    const std::optional<Iterate> next = descend(objective, best, direction);
    if (!next) {
      if (!inverse_hessian.has_history())
        return stop(small_steps > 0 ? LbfgsStop::small_change : LbfgsStop::no_descent);
      // The line search failed. That counts as convergence if the predicted decrease is within the loss's rounding
      // error, which in a sum of many terms is many epsilons. Near a loss of zero, the point's rounding dominates.
      constexpr double noise_margin = 1000;
      const double noise = negligible + objective.point_epsilon * inner(abs(best.gradient), abs(best.point));
      if (-inner(best.gradient, direction) <= noise_margin * noise) ++small_steps;
      inverse_hessian.reset();
      continue;
    }
    small_steps = best.value - next->value <= negligible ? small_steps + 1 : 0;
    inverse_hessian.update(best, *next);
    best = *next;
    ++report.iterations;
    update_report();
    const InferenceMode inference;
    if (options.on_iteration && !options.on_iteration(report)) return stop(LbfgsStop::by_callback);
  }
  return stop(LbfgsStop::small_gradient);
}

}  // namespace

LbfgsReport lbfgs_in_place(const std::function<Tensor()>& loss, TensorList parameters, const LbfgsOptions& options) {
  host::require_at_least("lbfgs", "max_iterations", options.max_iterations, 0);
  host::require_at_least("lbfgs", "history", options.history, 1);
  host::require_not_negative("lbfgs", "gradient_tolerance", options.gradient_tolerance);
  host::require_not_negative("lbfgs", "value_tolerance", options.value_tolerance);
  require(loss != nullptr, "lbfgs: needs a function to minimise");
  const NoGrad no_grad;
  Objective objective(loss, parameters);
  Iterate best{objective.point(), 0, {}};
  try {
    const LbfgsReport report = minimize(objective, best, options);
    objective.move_to(best.point);
    return report;
  } catch (...) {
    objective.move_to(best.point);
    throw;
  }
}

std::string_view to_string(LbfgsStop stop) {
  switch (stop) {
    case LbfgsStop::small_gradient:
      return "the gradient is within its tolerance";
    case LbfgsStop::small_change:
      return "the value no longer falls";
    case LbfgsStop::no_descent:
      return "no step along the gradient lowers the value";
    case LbfgsStop::iteration_limit:
      return "the iterations are used up";
    case LbfgsStop::by_callback:
      return "the callback asked to stop";
  }
  return "unknown";
}

}  // namespace backplane
