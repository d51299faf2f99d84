// Gives the result of an integration its place in the graph.
#pragma once

#include "ode/integration.hpp"
#include "ode/recorded_slope.hpp"

namespace backplane::host::ode {

struct DifferentiableOutputs {
  Tensor outputs;
  int64_t steps;
};

/// `values`, as a function of `initial`, of `times`, and of what `dynamics` captured. It integrates a second time, in
/// steps that suit the derivatives too, so that the values do not depend on whether gradients are wanted.
DifferentiableOutputs with_gradients(const std::shared_ptr<const Problem>& problem, const Dynamics& dynamics,
                                     const Tensor& initial, const Tensor& times, const Tensor& values);

}  // namespace backplane::host::ode
