// The inverse of the gamma distribution's cdf, which makes a draw a smooth function of the shape.
#pragma once

#include <backplane/tensor.hpp>
#include <limits>

namespace backplane::distributions {

/// Keeps the difference of two logarithms of draws finite, however small their shapes are.
inline constexpr double lowest_log_draw = std::numeric_limits<double>::lowest() / 4;

/// log z, where P(concentration, z) is the level. The two are float64 of one shape, and the levels are constants
/// strictly between 0 and 1. It is differentiable by the concentration, to any order.
Tensor log_gamma_quantile(const Tensor& concentration, const Tensor& level);

}  // namespace backplane::distributions
