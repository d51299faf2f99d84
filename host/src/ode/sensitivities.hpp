// Steps that suit the state need not suit its derivatives. y' = -y stays at y = 0 in one step of any length, and the
// derivative of that step is a polynomial, not exp(-t).
//
// So the steps that a backward differentiates are chosen by integrating, along with the state, its derivatives along
// one random line through the initial state and the parameters. That costs the same for any number of parameters, and
// an error in the derivative by any of them shows in it.
#pragma once

#include "ode/method.hpp"
#include "ode/recorded_slope.hpp"

namespace backplane::host::ode {

/// Gives the record that stands for the function at a stage, for the state `y`.
using SlopeSource = std::function<SharedSlope(int stage, double t, const Tensor& y)>;

/// The slope of a vector whose row k is the k-th derivative of the state along the line.
Tensor slope_with_derivatives(const RecordedSlope& slope, const ParameterLine& line, double t, const Tensor& rows,
                              int64_t row_size);

/// The system for such vectors. It refers to `source` and `line`.
System system_with_derivatives(const SlopeSource& source, const ParameterLine& line, int64_t row_size);

}  // namespace backplane::host::ode
