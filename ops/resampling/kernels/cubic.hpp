// Keys's cubic convolution, which interpolate and grid_sample share.
#pragma once

#include <array>

namespace backplane::kernels {

/// Its coefficients, from the constant up.
using Cubic = std::array<double, 4>;

template <class Value>
Value value_of_cubic(const Cubic& cubic, Value t) {
  return ((t * cubic[3] + cubic[2]) * t + cubic[1]) * t + cubic[0];
}

/// The weights of the pixels -1, 0, 1 and 2 for a position t from 0 to 1. `a` is the filter's slope at a distance of 1.
constexpr std::array<Cubic, 4> cubic_weights(double a = -0.75) {
  return {{{0, a, -2 * a, a}, {1, 0, -(a + 3), a + 2}, {0, -a, 2 * a + 3, -(a + 2)}, {0, 0, a, -a}}};
}

}  // namespace backplane::kernels
