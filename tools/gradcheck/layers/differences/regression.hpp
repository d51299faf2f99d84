// Derivatives of a function that computes in float16 or bfloat16.
//
// With three digits or fewer, no single step is both large enough to rise above rounding and small enough to be local.
// So evenly spaced steps are taken, and a polynomial is fitted to all of them by least squares. Rounding errors average
// out, and the residual measures what is left.
#pragma once

#include "differences/extrapolation.hpp"

namespace backplane::gradcheck {

/// With this many, the slope's standard error is about a third of an ulp of the output over the largest step.
inline constexpr std::size_t regression_steps = 32;
/// Fewer leave too little residual to estimate the error from.
inline constexpr std::size_t min_regression_steps = 8;

/// `samples` go from the largest step down.
Estimate fit_slope(std::span<const StepChange> samples, double value, const Precision& precision);

}  // namespace backplane::gradcheck
