#pragma once

#include <deque>

#include "optimizers/lbfgs/objective.hpp"

namespace backplane::host::fitting {

/// A step s, the change y that it made in the gradient, and s.y.
struct Secant {
  Vector step;
  Vector change;
  double product = 0;
};

/// The step of L-BFGS-B, on the quadratic model whose inverse Hessian is `diagonal` corrected by `secants`. It follows
/// the gradient, bent along the bounds, to the model's first minimum, and then minimises over the variables that are
/// still free there. Rounding can make it useless, which the caller sees from its slope.
Vector bounded_step(const Iterate& from, const Box& box, const Vector& diagonal, const std::deque<Secant>& secants);

}  // namespace backplane::host::fitting
