// Limits on gradients, between a backward and an optimiser's step. Parameters without a gradient are left out.
#pragma once

#include <backplane/tensor.hpp>

#pragma GCC visibility push(default)
namespace backplane {

/// Scales all gradients alike, so that the norm of all their elements is at most `max_norm`, and returns the norm that
/// they had. If that is not finite they stay as they are: skip the step. `order` may be infinite.
double clip_grad_norm(TensorList parameters, double max_norm, double order = 2);

/// Clamps each element to [-limit, limit].
void clip_grad_value(TensorList parameters, double limit);

}  // namespace backplane
#pragma GCC visibility pop
