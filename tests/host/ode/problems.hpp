// Equations and settings that the tests of odeint share.
#pragma once

#include "support/expect.hpp"

namespace problems {

using bp::Tensor;

inline constexpr std::array methods{bp::OdeMethod::dormand_prince, bp::OdeMethod::radau};

inline Tensor decay(const Tensor& /*t*/, const Tensor& y) { return -y; }

/// From [1, 0] at t = 0, the solution is [cos t, -sin t].
inline Tensor oscillator(const Tensor& /*t*/, const Tensor& y) { return bp::stack({y[1], -y[0]}); }

/// Three reactions, whose usual rates are 0.04, 1e4 and 3e7.
inline auto robertson(const Tensor& rates) {
  const Tensor stoichiometry = bp::tensor({{-1.0, 1.0, 0.0}, {1.0, -1.0, -1.0}, {0.0, 0.0, 1.0}});
  return [=](const Tensor& /*t*/, const Tensor& y) {
    return bp::matmul(stoichiometry, rates * bp::stack({y[0], y[1] * y[2], y[1] * y[1]}));
  };
}

}  // namespace problems
