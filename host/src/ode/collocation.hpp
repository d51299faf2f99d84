// The equations of one step of Radau IIA with three stages.
//
// The step finds the cubic u through (t, y) whose slope equals f at three nodes, the last of which is the step's end.
// The unknowns are the *increments* Z[i] = u(node i) - y. With the method's matrix A they satisfy
//
//     residual(Z) = f(y + Z) - A⁻¹ Z / h = 0.
#pragma once

#include "ode/method.hpp"

namespace backplane::host::ode::collocation {

inline constexpr int stages = 3;

/// The slopes at the nodes, less those of the cubic. It is differentiable.
Tensor residual(const System& system, Step step, const Tensor& y, const Tensor& increments);

/// The exact matrix of Newton's method: minus the Jacobian of the flattened residual.
Tensor newton_matrix(const System& system, Step step, const Tensor& y, const Tensor& increments);

/// u - y at each of `times`, which may lie beyond the step. It is differentiable.
Tensor increments_at(Step step, const Tensor& increments, std::span<const double> times);
/// The slope of u at one time.
Tensor slope_at(Step step, const Tensor& increments, double t);
std::array<double, stages> node_times(Step step);

/// Newton's method with one Jacobian J for all stages. In the eigenvectors of A, its system of 3n equations falls apart
/// into a real and a complex one of n. Each row of a stepper's vector is solved for with the same J.
class SimplifiedNewton {
 public:
  /// Nothing if the system is singular.
  static std::optional<SimplifiedNewton> make(const Tensor& jacobian, double step_size);

  double step_size() const { return step_size_; }
  /// What to add to the increments.
  Tensor correction(const Tensor& residual) const;
  /// The error that a defect in the slope causes over the step: about h times it, but less in stiff components.
  Tensor error_of(const Tensor& defect) const;

 private:
  double step_size_ = 0;
  /// The transposed inverses. The complex one acts on real parts followed by imaginary parts.
  Tensor real_inverse_;
  Tensor complex_inverse_;
};

/// Method::replay.
ReplayedStep replay(const System& system, const Tolerance& tolerance, Step step, const Tensor& y,
                    std::span<const double> times, int order);

}  // namespace backplane::host::ode::collocation
