// What an integration method offers: steps that choose their size, and the same steps again, differentiably.
#pragma once

#include <memory>

#include "ode/tolerance.hpp"

namespace backplane::host::ode {

/// The right-hand side. `stage` numbers a step's evaluations: 0 is its start, and Method::stages its end.
struct System {
  /// For an evaluation that only serves to choose the step size.
  static constexpr int no_stage = -1;

  std::function<Tensor(int stage, double t, const Tensor& y)> slope;
  /// Of the state's slope by the state, for a `y` that is the state alone.
  std::function<Tensor(int stage, double t, const Tensor& y)> jacobian;
};

struct Step {
  double start;
  double end;

  double size() const { return end - start; }
  /// Exact at both ends.
  double time_at(double fraction) const { return fraction == 1 ? end : start + fraction * size(); }
  double fraction_at(double t) const { return (t - start) / size(); }
};

struct Attempt {
  enum class Failure { none, not_finite, no_convergence };

  /// In units of the tolerance; infinite after a failure.
  double error = std::numeric_limits<double>::infinity();
  Failure failure = Failure::none;
  /// The error with the derivatives, even if `error` ignores them.
  double whole_error = std::numeric_limits<double>::infinity();
};

struct AttemptOptions {
  /// Whether values inside the step will be asked for.
  bool interpolates = false;
  bool ignores_derivatives = false;
};

/// Holds the current vector, and moves it on.
class Stepper {
 public:
  Stepper() = default;
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  virtual ~Stepper() = default;

  virtual Attempt attempt(Step step, AttemptOptions options) = 0;
  /// These two settle the last attempt, and return the factor by which to change its size.
  virtual double accept() = 0;
  virtual double reject() = 0;

  virtual const Tensor& current() const = 0;
  /// A vector for each of `times`, which lie within the step that has just been accepted.
  virtual Tensor interpolate(std::span<const double> times) const = 0;
  /// For how many of the latest steps it was stability, and not accuracy, that limited the size.
  virtual int64_t stiff_steps() const { return 0; }
};

struct StepperSetup {
  /// These two must outlive the stepper.
  const System& system;
  const Tolerance& tolerance;
  Tensor initial;
  Tensor initial_slope;
  /// Whether the steps will be replayed. The replay must then reach the same states to within rounding, or it could
  /// drift away from the sharp features that the steps were fitted to.
  bool will_be_replayed = false;
};

struct ReplayedStep {
  Tensor state;
  /// The state at each of the times that were asked for; undefined if there were none.
  Tensor outputs;
};

struct Method {
  /// The number of evaluations that define a step, without that at its start.
  int stages;
  /// The power of the step size with which the estimate of the error grows.
  int error_order;
  /// Whether its interpolant is much less accurate than its steps.
  bool has_coarse_interpolant;
  std::unique_ptr<Stepper> (*make_stepper)(const StepperSetup& setup);
  /// Takes an accepted step again with operators. Its derivatives are right up to `order`.
  ReplayedStep (*replay)(const System& system, const Tolerance& tolerance, Step step, const Tensor& y,
                         std::span<const double> times, int order);
};

extern const Method dormand_prince;
extern const Method radau;

}  // namespace backplane::host::ode
