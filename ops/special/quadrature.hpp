// The tails of the gamma and beta distributions with large parameters, by Gauss and Legendre's rule. In the logarithm
// or the logit of x such a density is nearly a Gaussian, so the same nodes serve parameters of any size.
#pragma once

#include "special/taylor.hpp"

namespace backplane::kernels {

/// The density at the distance s from x, over that at x, is summed. A derivative by a parameter weighs each node with
/// the slope of its logarithm.
struct TailNodes {
  static constexpr std::size_t count = 32;
  std::array<double, count> weight{};
  std::array<double, count> by_a{};
  std::array<double, count> by_b{};

  template <class T>
  T integral(const T& a, const T& b) const {
    T sum = a.constant(0);
    for (std::size_t i = 0; i < count; ++i) sum = sum + weight[i] * exp_of_change(a * by_a[i] + b * by_b[i]);
    return sum;
  }
};

/// For the tail that leads away from a. `degree` is that of the derivative, whose integrand reaches further.
TailNodes gamma_tail_nodes(double a, double x, int degree);

/// For the lower tail, where y is 1 - x, and `gap`, which is a - (a + b) x, is not far below 0.
TailNodes beta_tail_nodes(double a, double b, double x, double y, double gap, int degree);

}  // namespace backplane::kernels
