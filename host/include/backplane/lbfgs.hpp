// L-BFGS with bounds and a strong Wolfe line search, for smooth functions that give the same value each time.
#pragma once

#include <backplane/ad/detail/declarations.hpp>
#include <backplane/bound.hpp>
#include <backplane/implicit.hpp>
#include <backplane/transforms.hpp>

#pragma GCC visibility push(default)
namespace backplane {

enum class LbfgsStop {
  small_gradient,
  small_change,
  /// No step lowers the function: what is left is rounding error, the function has a kink here, or its gradient is
  /// wrong.
  no_descent,
  iteration_limit,
  by_callback
};

std::string_view to_string(LbfgsStop stop);

struct LbfgsReport {
  double value = 0;
  /// The largest magnitude in the gradient, apart from the variables that it presses against a bound.
  double gradient_size = 0;
  int64_t iterations = 0;
  int64_t evaluations = 0;
  LbfgsStop stop = LbfgsStop::iteration_limit;

  bool converged() const { return stop == LbfgsStop::small_gradient || stop == LbfgsStop::small_change; }
};

struct LbfgsOptions {
  int64_t max_iterations = 10000;
  /// The number of recent steps from which it estimates the curvature.
  int64_t history = 10;
  /// It has converged when no element of the gradient exceeds this, or less where the units make all slopes small,
  double gradient_tolerance = 1e-8;
  /// or when several steps in a row each lower the value by less than this fraction, or than its rounding error,
  /// and no variable turns out to need steps of another scale.
  double value_tolerance = 0;
  /// Sees the state after each iteration, and returns whether to go on. It runs in InferenceMode.
  std::function<bool(const LbfgsReport&)> on_iteration{};
  /// The function is never evaluated outside these, and a start outside is moved to the nearest point within.
  Bound lower{};
  Bound upper{};
  /// For the derivatives of the point.
  ImplicitOptions implicit{};
};

/// Minimises `loss()` over parameters that it reads, such as a module's, and leaves the best point in them, also if it
/// throws. Frozen ones stay as they are, and no grad() changes.
LbfgsReport lbfgs_in_place(const std::function<Tensor()>& loss, TensorList parameters,
                           const LbfgsOptions& options = {});

namespace detail {

/// Sets `point` to the minimum.
LbfgsReport lbfgs_on_leaves(const std::function<Tensor(const Leaves&)>& function, const NamedTensors& start,
                            Leaves& point, const LbfgsOptions& options);
/// The same, for a function that writes its gradient and returns its value.
LbfgsReport lbfgs_on_numbers(const std::function<double(std::span<const double>, std::span<double>)>& function,
                             std::span<double> point, const LbfgsOptions& options);

template <class X>
inline constexpr bool is_span = false;
template <class T, std::size_t N>
inline constexpr bool is_span<std::span<T, N>> = true;

/// A vector of doubles is also a structure, so it means scalar code only to a function that cannot take its tensors.
template <class Function, class X>
concept ScalarProblem =
    std::convertible_to<const X&, std::span<const double>> && (is_span<X> || !std::invocable<Function&, Traced<X>&>);

}  // namespace detail
}  // namespace backplane
#pragma GCC visibility pop

namespace backplane {

template <class X>
struct Minimum : LbfgsReport {
  X point;
};

/// Minimises a scalar function of a structure, from `start`. A step to where the function is not finite is shortened.
/// The point is differentiable by what the function captured, and by the bounds.
template <class Function, class X>
  requires(!detail::ScalarProblem<Function, X>)
Minimum<detail::Plain<X>> lbfgs(Function&& function, const X& start, const LbfgsOptions& options = {}) {
  detail::Leaves point;
  const auto loss = [&](const detail::Leaves& arguments) -> Tensor {
    auto traced = detail::with_leaves<detail::Traced<X>>(start, arguments);
    return std::invoke(function, traced);
  };
  const LbfgsReport report = detail::lbfgs_on_leaves(loss, named_leaves(start), point, options);
  return {report, detail::with_leaves<detail::Plain<X>>(start, point)};
}

/// Minimises a function of a std::span<const T>, which <backplane/ad.hpp> differentiates. For a lambda that takes
/// `auto`, give `start` as a std::span.
template <class Function, class X>
  requires detail::ScalarProblem<Function, X>
Minimum<std::vector<double>> lbfgs(Function&& function, const X& start, const LbfgsOptions& options = {}) {
  const std::span<const double> first = start;
  std::vector<double> point(first.begin(), first.end());
  const auto with_gradient = [&](std::span<const double> x, std::span<double> gradient) {
    return ad::detail::ScalarFunction<std::remove_reference_t<Function>>::gradient(function, x, gradient);
  };
  const LbfgsReport report = detail::lbfgs_on_numbers(with_gradient, point, options);
  return {report, std::move(point)};
}

}  // namespace backplane
