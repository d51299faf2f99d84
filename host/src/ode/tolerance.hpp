// Measures errors in units of the tolerance.
#pragma once

#include <backplane/odeint.hpp>

#include "ode/state_layout.hpp"

namespace backplane::host::ode {

/// A stepper's vector is made of *rows* of the state's size: the state, and then any derivatives of it that are
/// integrated along with it (sensitivities.hpp).
class Tolerance {
 public:
  Tolerance(const OdeOptions& options, const StateLayout& layout);

  int64_t row_size() const { return std::ssize(absolute_); }
  double relative() const { return relative_; }
  double largest_absolute() const { return absolute_.empty() ? 0 : std::ranges::max(absolute_); }
  /// That of the state's dtype, in which the function is evaluated.
  double epsilon() const { return epsilon_; }
  /// The norm of the state's rounding error.
  double rounding() const { return epsilon_ / relative_; }
  bool controls_derivatives() const { return std::isfinite(derivative_factor_); }
  /// Multiplies both tolerances, as far as rounding allows.
  void tighten(double factor);

  /// The error that each element may have in a step from `y` to `next_y`.
  std::vector<double> scales(const Tensor& y, const Tensor& next_y) const;
  /// The root mean square of errors / scales, in the worst row. `errors` is one vector or several. It is infinite if
  /// an error is not finite.
  double norm(const Tensor& errors, std::span<const double> scales, bool state_only = false) const;

 private:
  double epsilon_;
  double relative_;
  double derivative_factor_;
  std::vector<double> absolute_;
};

}  // namespace backplane::host::ode
