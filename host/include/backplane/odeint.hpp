// Ordinary differential equations: initial value problems, with gradients to any order.
#pragma once

#include <backplane/structure.hpp>
#include <functional>
#include <limits>

#pragma GCC visibility push(default)
namespace backplane {

enum class OdeMethod {
  /// Explicit, of order 5.
  dormand_prince,
  /// Implicit, of order 5, for stiff problems. It factorises dense matrices of the state's size.
  radau
};

struct OdeReport {
  int64_t steps = 0;
  int64_t rejected_steps = 0;
  /// Of the function, apart from those for Jacobians.
  int64_t evaluations = 0;
  int64_t jacobians = 0;
  /// The steps that the gradients go through; 0 if none are wanted. The other counts leave that integration out.
  int64_t gradient_steps = 0;
};

struct OdeOptions {
  OdeMethod method = OdeMethod::dormand_prince;
  /// The error of one step in an element y is held near absolute_tolerance + relative_tolerance |y|. They are 1e-9 and
  /// 1e-12 unless set, or 1e-5 and 1e-7 for a state with float32 in it.
  std::optional<double> relative_tolerance{};
  std::optional<double> absolute_tolerance{};
  /// In the place of absolute_tolerance: one for each real number of the state, in the order of to_flat.
  std::vector<double> absolute_tolerances{};
  /// The derivatives are held to this multiple of the tolerances. With infinity nothing about them is checked.
  double gradient_tolerance_factor = 10;
  /// Keeps the steps from passing over a short pulse.
  double max_step_size = std::numeric_limits<double>::infinity();
  /// Rejected steps count too.
  int64_t max_steps = 100000;
  /// How many states are kept for the backward, which computes the steps between them again.
  int64_t checkpoints = 64;
  /// Is filled in, unless the integration fails.
  OdeReport* report = nullptr;
};

namespace detail {

using FlatDynamics = std::function<Leaves(const Tensor& t, const Leaves& y)>;

Leaves odeint_on_leaves(const FlatDynamics& function, const Leaves& initial, const Tensor& times,
                        const OdeOptions& options);

}  // namespace detail
}  // namespace backplane
#pragma GCC visibility pop

namespace backplane {

/// Solves dy/dt = function(t, y) from y = `initial` at times[0], and gives y at all of `times`, which rise or fall.
///
/// `initial` is a structure, and `function` takes a Tensor of rank 0 and such a structure, and returns another. In the
/// result each leaf has one more dim in front, for the times. It has gradients by `initial`, by `times`, and by the
/// tensors that `function` captured. `function` is not used once this has returned. An integration that fails throws.
template <class Function, class State>
detail::Traced<State> odeint(Function&& function, const State& initial, const Tensor& times,
                             const OdeOptions& options = {}) {
  static_assert(!std::integral<State>, "an integer cannot be a state: write 1.0 for 1");
  bool is_checked = false;
  const auto flat = [&](const Tensor& t, const detail::Leaves& y) {
    auto state = detail::with_leaves<detail::Traced<State>>(initial, y);
    const auto slope = std::invoke(function, t, state);
    if (!is_checked) detail::require_same_structure("odeint", "the function's result", slope, "the state", initial);
    is_checked = true;
    return leaves(slope);
  };
  return detail::with_leaves<detail::Traced<State>>(initial,
                                                    detail::odeint_on_leaves(flat, leaves(initial), times, options));
}

template <class Function, class State>
detail::Traced<State> odeint(Function&& function, const State& initial, const std::vector<double>& times,
                             const OdeOptions& options = {}) {
  return odeint(function, initial, tensor(times), options);
}

}  // namespace backplane
