#include "kernels/family.hpp"
#include "special/derivative.hpp"
#include "special/log_gamma.hpp"
#include "special/tails.hpp"

namespace backplane::kernels {
namespace {

/// For 0 < small <= large.
template <class T>
T log_beta(const T& small, const T& large) {
  if (small.value() < stirling_start) return log_factorial(small) - log_of(small) - log_rising(large, small);
  const T ratio = small / large;
  return (small - 0.5) * (log_of(ratio) - log1p_of(ratio)) - large * log1pmx(ratio) - small +
         0.5 * (log_of_two_pi - log_of(large)) + stirling_rest(small) - stirling_rise(large, small);
}

/// The value for 0 < small <= large < 10. It passes through 0 there, where these forms lose the fewest digits.
double moderate_log_beta(double small, double large) {
  if (small == 1 || large == 1) return 0 - std::log(small * large);
  const double sum = small + large;
  const double result = formulas::log_gamma(small) + (formulas::log_gamma(large) - formulas::log_gamma(sum));
  return std::abs(result) > 0.1 ? result : result - (small - (sum - large)) * formulas::polygamma(sum, 0);
}

/// The limit as `small` goes to 0 or `large` to infinity.
double log_beta_limit(int by_small, int by_large, double small, double large) {
  if (small == 0 && std::isinf(large)) return no_value;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (by_large > 0) return large == 0 ? no_value : 0;
  if (small == 0) return alternating(by_small) * infinity;
  return by_small < 2 ? -infinity : formulas::polygamma(small, static_cast<uint64_t>(by_small - 1));
}

struct LBeta : FromDerivatives<LBeta, Tensor, Tensor> {
  static constexpr auto signature = "lbeta(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description =
      "The logarithm of the beta function: lgamma(a) + lgamma(b) - lgamma(a + b), without its cancellation";

  static double derivative(Orders orders, double a, double b) {
    if (a < 0 || b < 0 || std::isunordered(a, b)) return no_value;
    if (a > b) {
      std::swap(a, b);
      std::swap(orders[0], orders[1]);
    }
    if (a == 0 || std::isinf(b)) return log_beta_limit(orders[0], orders[1], a, b);
    if (orders == Orders{} && b < stirling_start) return moderate_log_beta(a, b);
    if (orders[0] > 0 && orders[1] > 0)
      return -formulas::polygamma(a + b, static_cast<uint64_t>(orders[0] + orders[1] - 1));
    return with_taylor(orders, [&]<class T> {
      const T result = log_beta(T::variable(orders, 0, a, step_for(a)), T::variable(orders, 1, b, step_for(b)));
      double derivative = result.derivative();
      for (int k = 1; k <= orders[0]; ++k) derivative /= step_for(a);
      for (int k = 1; k <= orders[1]; ++k) derivative /= step_for(b);
      return derivative;
    });
  }
};

const Registered<LBeta> log_betas;

}  // namespace
}  // namespace backplane::kernels
