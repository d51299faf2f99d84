// Nonlinear least squares by the method of Levenberg and Marquardt, with the covariance of the fitted variables.
#pragma once

#include <backplane/bound.hpp>
#include <backplane/implicit.hpp>

#pragma GCC visibility push(default)
namespace backplane {

enum class LeastSquaresStop {
  small_gradient,
  small_step,
  /// No step lowers the sum, though the Jacobian says that one should: the residuals are noisy or have a kink here, or
  /// their derivatives are wrong.
  no_descent,
  iteration_limit,
  by_callback
};

std::string_view to_string(LeastSquaresStop stop);

struct LeastSquaresReport {
  double sum_of_squares = 0;
  /// Each takes one Jacobian.
  int64_t iterations = 0;
  int64_t evaluations = 0;
  LeastSquaresStop stop = LeastSquaresStop::iteration_limit;

  bool converged() const { return stop == LeastSquaresStop::small_gradient || stop == LeastSquaresStop::small_step; }
};

/// The tolerances are relative, so the units of the variables and of the residuals do not matter.
struct LeastSquaresOptions {
  int64_t max_iterations = 10000;
  /// It has converged when the part of the residuals that the variables could still remove is this fraction of them,
  double gradient_tolerance = 1e-10;
  /// or when a full step would change no variable by more than this fraction of itself, or than its rounding error.
  double step_tolerance = 0;
  /// Sees the state after each iteration, and returns whether to go on. It runs in InferenceMode.
  std::function<bool(const LeastSquaresReport&)> on_iteration{};
  /// The residuals are never evaluated outside these, and a start outside is moved to the nearest point within.
  Bound lower{};
  Bound upper{};
  /// Says that each residual has been divided by its known standard deviation. Otherwise the covariance takes their
  /// common variance to be sum_of_squares / degrees_of_freedom.
  bool unit_variance = false;
  /// For the derivatives of the point.
  ImplicitOptions implicit{};
};

/// The covariance is that of the linearised model, for independent residuals of equal variance.
template <class X>
struct LeastSquaresFit : LeastSquaresReport {
  X point;
  /// Infinite for a variable that the residuals do not determine, NaN for one that a bound holds, and 0 for one whose
  /// bounds are equal. The others' take the held variables as known.
  X standard_errors;
  /// [n, n] in float64, in the order of to_flat.
  Tensor covariance;
  /// Of the Jacobian by the variables that no bound holds.
  int64_t rank = 0;
  /// The number of residuals, less the rank.
  int64_t degrees_of_freedom = 0;
};

namespace detail {

LeastSquaresFit<Leaves> least_squares_on_leaves(const FlatFunction& residuals, const NamedTensors& start,
                                                const LeastSquaresOptions& options);

}  // namespace detail
}  // namespace backplane
#pragma GCC visibility pop

namespace backplane {

/// Minimises the sum of the squares of all that `residuals` returns, over a structure like `start`. A step to where
/// they are not finite is shortened. The point is differentiable by what the function captured, and by the bounds.
template <class Function, class X>
LeastSquaresFit<detail::Plain<X>> least_squares(Function&& residuals, const X& start,
                                                const LeastSquaresOptions& options = {}) {
  const auto fit = detail::least_squares_on_leaves(detail::on_leaves("least_squares", residuals, start),
                                                   named_leaves(start), options);
  return {fit,
          detail::with_leaves<detail::Plain<X>>(start, fit.point),
          detail::with_leaves<detail::Plain<X>>(start, fit.standard_errors),
          fit.covariance,
          fit.rank,
          fit.degrees_of_freedom};
}

}  // namespace backplane
