#pragma once

#include "optimizers/lbfgs/bounded_step.hpp"

namespace backplane::host::fitting {

/// An approximation from the latest steps s and changes y of the gradient, which correct a diagonal matrix.
///
/// Plain L-BFGS starts from a multiple of the identity, and crawls if the variables differ in scale. The diagonal that
/// best takes each y to its s has the elements sqrt(sum s² / sum y²), whatever the units. But a diagonal that keeps
/// changing slows well scaled problems, so that one is adopted only once it has predicted new steps clearly better.
class InverseHessian {
 public:
  InverseHessian(std::size_t size, int64_t capacity);

  bool has_history() const { return !secants_.empty(); }
  /// Empty until a step or restart() has shown some curvature.
  Vector diagonal() const;
  /// Forgets the steps. With an empty diagonal, it forgets the scales too.
  void restart(Vector diagonal);
  void update(const Iterate& before, const Iterate& after);

  /// The quasi-Newton step, which stays within the bounds.
  Vector direction(const Iterate& from, const Objective& objective) const;

 private:
  void learn_scales(const Secant& secant);
  Vector unbounded_step(const Vector& gradient) const;

  int64_t capacity_;
  std::deque<Secant> secants_;
  /// The diagonal is `factor_` times `scales_`, and the factor is 0 while it is unknown.
  Vector scales_;
  double factor_ = 0;
  Vector step_squares_;
  Vector change_squares_;
  Vector fitted_scales_;
  double evidence_ = 0;
};

}  // namespace backplane::host::fitting
