// Derivatives of a solution by the implicit function theorem, for a solver of your own. equations.hpp has the
// library's.
#pragma once

#include <backplane/detail/tape.hpp>
#include <optional>

#pragma GCC visibility push(default)
namespace backplane {

enum class LinearMethod {
  /// Dense for up to 200 unknowns. Beyond that it is matrix-free, and dense again if that fails, for up to 4,000.
  automatic,
  /// Forms the matrix, with one product for each unknown, and factorises it.
  dense,
  /// Conjugate gradients if the matrix is symmetric, and GMRES if it is not or if they fail.
  matrix_free
};

/// How a solver solves linear systems, such as that of its gradient. All but `method` are for the matrix-free methods.
struct LinearOptions {
  LinearMethod method = LinearMethod::automatic;
  /// The residual's norm over that of the right-hand side: unless given, 1e-12 in float64 and 1e-6 in float32. A
  /// residual that rounding keeps a little above it is accepted.
  std::optional<double> tolerance{};
  /// Unless given, ten for each unknown.
  std::optional<int64_t> max_iterations{};
  /// The number of vectors that GMRES keeps.
  int64_t restart = 100;
  /// A linear function that is roughly the matrix's inverse. It takes a tensor like the unknown, or for a structure one
  /// flat vector. The gradient's solve uses its transpose, if it is made of operators.
  std::function<Tensor(const Tensor&)> preconditioner{};
};

struct ImplicitOptions {
  /// A gradient is an error if Newton's method would move the solution by more than this fraction of its largest
  /// element: unless given, 1e-6 in float64 and 1e-3 in float32. For a solution of zero, it is a plain distance.
  std::optional<double> tolerance{};
  LinearOptions linear{};
};

namespace detail {

/// implicit_solution on leaves. `who` names the node, so it is an identifier and outlives the graph. Unless `refusal`
/// is empty, a gradient is an error with those words.
Leaves implicit_leaves(const char* who, const FlatFunction& condition, const Leaves& solution,
                       const ImplicitOptions& options, const std::string& refusal = {});

}  // namespace detail
}  // namespace backplane
#pragma GCC visibility pop

namespace backplane {
namespace detail {

/// A function of a structure like `like`, as a function of leaves. It borrows both.
template <class Function, class X>
FlatFunction on_leaves(const char* who, Function& function, const X& like) {
  static_assert(!std::integral<X>, "an unknown cannot be an integer: write 2.0 for 2");
  if constexpr (std::derived_from<X, Tensor>) {
    require(can_have_gradient(like.dtype()), who, ": the unknown must be floating, but is ", like.dtype());
  }
  return [&](const Leaves& values) {
    auto traced = with_leaves<Traced<X>>(like, values);
    return leaves(std::invoke(function, traced));
  };
}

}  // namespace detail

/// The values of `solution`, with the derivatives, to any order, that follow from `condition(solution)` being zero for
/// all values of what `condition` captured. The condition returns any structure with as many elements as the solution,
/// and may call `grad`. It is called at most once, and is not kept.
template <class Function, class X>
detail::Traced<X> implicit_solution(Function&& condition, const X& solution, const ImplicitOptions& options = {}) {
  const detail::FlatFunction flat = detail::on_leaves("implicit_solution", condition, solution);
  return detail::with_leaves<detail::Traced<X>>(
      solution, detail::implicit_leaves("implicit_solution", flat, leaves(solution), options));
}

}  // namespace backplane
