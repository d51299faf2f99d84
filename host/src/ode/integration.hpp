// The loop that chooses steps, collects the outputs, and says why it had to give up.
#pragma once

#include "ode/method.hpp"

namespace backplane::host::ode {

/// All of an initial value problem but its function and its initial state.
struct Problem {
  Problem(const Tensor& output_times, const OdeOptions& options, const StateLayout& layout);

  /// The number of times that are not beyond `t`.
  std::size_t outputs_through(double t) const;
  /// Those after the step's start, up to and with its end.
  std::span<const double> times_within(Step step) const;
  /// Whether each output within the step gets a *side step* of its own from the step's start, in the place of
  /// interpolation. That changes no later step. A gradient by the times needs it, since stiffness magnifies the
  /// interpolant's error in the slope.
  bool takes_side_steps(Step step, bool is_by_times) const;

  const Method& method;
  Tolerance tolerance;
  std::vector<double> times;
  double max_step_size;
  int64_t max_steps;
  int64_t checkpoints;
};

struct AcceptedStep {
  Step step;
  const Tensor& start;
  const Tensor& end;
  /// 0 if an attempt at this step was rejected, 1 if one at the step before was, and so on.
  int64_t steps_since_rejection;
};

struct IntegrationOptions {
  bool will_be_replayed = false;
  /// Whether the slope at each output must be accurate. At the end of a long stiff step only the state is.
  bool needs_slopes = false;
  std::function<void(const AcceptedStep&)> on_step{};
};

struct Integration {
  /// The vector at each time.
  Tensor outputs;
  int64_t steps = 0;
  int64_t rejected_steps = 0;
};

Integration integrate(const Problem& problem, const System& system, const Tensor& initial,
                      const IntegrationOptions& options = {});

}  // namespace backplane::host::ode
