// The eigenvalues of a matrix that should have no negative ones, for functions that magnify the errors of small ones.
#pragma once

#include <array>
#include <backplane/tensor.hpp>

namespace backplane::linalg {

enum class Definiteness : bool { semidefinite, definite };

/// The ascending values and the vectors of (a + a^T) / 2, in float64 and outside the graph. A value that rounding
/// cannot tell from 0 is exactly 0. It refuses a matrix that is not as `required`.
std::array<Tensor, 2> positive_spectrum(const Tensor& a, Definiteness required);

}  // namespace backplane::linalg
