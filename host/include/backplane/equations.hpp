// Solvers of equations. Each takes an ordinary closure of a structure, and does not keep it. The solution has tensors
// in the place of numbers, and derivatives to any order by all that the closure captured, as implicit.hpp gives them. A
// solve that does not converge is an error.
#pragma once

#include <backplane/implicit.hpp>

#pragma GCC visibility push(default)
namespace backplane {

struct RootOptions {
  /// It has converged when Newton's step changes each unknown by less than this fraction, or when only rounding error
  /// is left: unless given, 1e-10 in float64 and 1e-5 in float32.
  std::optional<double> tolerance{};
  /// A change that is small enough for any unknown, however near to 0 that is.
  double absolute_tolerance = 0;
  int64_t max_iterations = 200;
  LinearOptions linear{};
};

struct FixedPointOptions {
  /// It has converged when the error that the rate of convergence implies is less than this fraction of each unknown,
  /// or when only rounding error is left: unless given, 1e-12 in float64 and 1e-6 in float32.
  std::optional<double> tolerance{};
  /// An error that is small enough for any unknown, however near to 0 that is.
  double absolute_tolerance = 0;
  int64_t max_iterations = 100000;
  /// For the gradient. Its matrix is the step's Jacobian less the identity.
  LinearOptions linear{};
};

namespace detail {

Leaves root_leaves(const FlatFunction& function, const Leaves& start, const RootOptions& options);
Leaves fixed_point_leaves(const FlatFunction& step, const Leaves& start, const FixedPointOptions& options);
Leaves linear_solve_leaves(const FlatFunction& product, const Leaves& right_side, const LinearOptions& options);

}  // namespace detail
}  // namespace backplane
#pragma GCC visibility pop

namespace backplane {

/// The x at which `function(x)` is zero, by a damped Newton's method from `start`. The function returns any structure
/// with as many elements as x. Equations that each have one unknown of their own are solved independently.
template <class Function, class X>
detail::Traced<X> root(Function&& function, const X& start, const RootOptions& options = {}) {
  const detail::FlatFunction flat = detail::on_leaves("root", function, start);
  return detail::with_leaves<detail::Traced<X>>(start, detail::root_leaves(flat, leaves(start), options));
}

/// The limit of `x = step(x)` from `start`.
template <class Function, class X>
detail::Traced<X> fixed_point(Function&& step, const X& start, const FixedPointOptions& options = {}) {
  const detail::FlatFunction flat = detail::on_leaves("fixed_point", step, start);
  return detail::with_leaves<detail::Traced<X>>(start, detail::fixed_point_leaves(flat, leaves(start), options));
}

/// The x, a structure like `b`, at which the linear function `product(x)` equals `b`. It has derivatives by `b` too.
template <class Function, class B>
detail::Traced<B> linear_solve(Function&& product, const B& b, const LinearOptions& options = {}) {
  const detail::FlatFunction flat = detail::on_leaves("linear_solve", product, b);
  return detail::with_leaves<detail::Traced<B>>(b, detail::linear_solve_leaves(flat, leaves(b), options));
}

}  // namespace backplane
