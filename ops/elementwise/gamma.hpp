// The logarithm of the gamma function and its derivatives, for one number.
#pragma once

#include <cstdint>

namespace backplane::kernels {

/// Unlike std::lgamma, this is thread-safe.
double scalar_lgamma(double x);

/// The n-th derivative of digamma, which is itself n = 0.
double scalar_polygamma(double x, uint64_t n);

}  // namespace backplane::kernels
