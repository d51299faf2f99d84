// The standard normal distribution function, and what keeps its tails in range.
#include <numbers>

#include "kernels/family.hpp"
#include "special/derivative.hpp"
#include "special/fitted.hpp"
#include "special/taylor.hpp"

namespace backplane::kernels {
namespace {

constexpr double sqrt_half = std::numbers::sqrt2 / 2;
constexpr double two_by_sqrt_pi = 2 * std::numbers::inv_sqrtpi;
constexpr double normal_peak = sqrt_half * std::numbers::inv_sqrtpi;

template <class T>
HWY_INLINE simd::Pack<T> erfcx_of_positive(simd::Pack<T> x) {
  const HalfLine line(x);
  return line(fits::erfcx) * line.decay;
}

/// 2 exp(x^2), with the rounding error of the square put back.
template <class T>
HWY_INLINE simd::Pack<T> twice_exp_of_square(simd::Pack<T> x) {
  x = clamp(x, -30, 0);
  const simd::Pack<T> square = x * x;
  return exp(square) * mul_add(mul_add(x, x, -square), 2, 2);
}

struct Ndtr : Unary<Ndtr> {
  static constexpr auto signature = "ndtr(Tensor x) -> Tensor";
  static constexpr auto description = "The probability that a standard normal variable is below x";

  static auto value(auto x) { return where(x == 0, 0.5, normal_cdf(x)); }
  static auto gradient(auto g, auto x) {
    // The density is 0 beyond 40. Stopping there keeps its derivatives at infinity from being 0 * inf.
    const auto bounded = clamp(x, -40, 40);
    return g * (normal_peak * exp(-0.5 * bounded * bounded));
  }
};

struct Erfcx : UnaryWithDerivatives<Erfcx> {
  static constexpr auto signature = "erfcx(Tensor x) -> Tensor";
  static constexpr auto description = "exp(x * x) * erfc(x), which does not underflow for large x";

  static auto value(auto x) {
    const auto right = where(x == 0, 1, erfcx_of_positive(abs(x)));
    return any(x < 0) ? where(x < 0, twice_exp_of_square(x) - right, right) : right;
  }
  static auto slope(auto x) {
    const HalfLine line(abs(x));
    const auto right = line(fits::erfcx_slope) * line.decay * line.decay;
    return any(x < 0) ? where(x < 0, 2 * x * twice_exp_of_square(x) + right, right) : right;
  }

  /// Each derivative over the one before, up to this order. They obey y[n + 1] = 2 x y[n] + 2 n y[n - 1], which for
  /// large x is stable only downwards.
  static std::vector<double> ratios(int order, double x) {
    std::vector<double> all(static_cast<std::size_t>(order) + 1);
    const double root = std::sqrt(order);
    if (x * root < 3) {
      all[1] = 2 * x - two_by_sqrt_pi / first_lane(value(simd::Pack<double>(x)));
      for (int n = 1; n < order; ++n) all[n + 1] = 2 * x + 2 * n / all[n];
      return all;
    }
    double ratio = 0;
    for (auto n = static_cast<int>(std::pow(root + 13 / x, 2)) + 12; n > 0; --n) {
      ratio = n / (ratio / 2 - x);
      if (n <= order) all[n] = ratio;
    }
    return all;
  }
  static double higher_derivative(int order, double x) {
    const std::vector<double> factors = ratios(order, x);
    double product = first_lane(value(simd::Pack<double>(x)));
    for (int n = 1; n <= order; ++n) product *= factors[n];
    return product;
  }
};

struct LogNdtr : UnaryWithDerivatives<LogNdtr> {
  static constexpr auto signature = "log_ndtr(Tensor x) -> Tensor";
  static constexpr auto description = "log(ndtr(x)), accurate in both tails";

  static auto value(auto x) {
    const auto scaled_tail = 0.5 * erfcx_of_positive(abs(x) * sqrt_half);
    return where(x < 0, log(scaled_tail) - 0.5 * x * x, log1p(-scaled_tail * simd::detail::gaussian(x, 0.5)));
  }
  static auto slope(auto x) {
    const HalfLine line(abs(x) * sqrt_half);
    const auto half_fit = 0.5 * line(fits::erfcx);
    const auto bell = simd::detail::gaussian(x, 0.5);
    return normal_peak * where(x < 0, 4 - x * sqrt_half, bell) /
           where(x < 0, half_fit, 1 - half_fit * line.decay * bell);
  }

  static double higher_derivative(int order, double x) {
    if (x > 40) return 0;
    return x < 0 ? from_erfcx(order, x) : from_slope(order, x);
  }

 private:
  /// The function is log(erfcx(-x / sqrt(2)) / 2) - x^2 / 2.
  static double from_erfcx(int order, double x) {
    const std::vector<double> ratios = Erfcx::ratios(order, -x * sqrt_half);
    const AnyTaylor d = AnyTaylor::variable({order}, 0, 0, -sqrt_half);
    AnyTaylor scaled = d.constant(1);
    for (int n = order; n > 0; --n) scaled = 1 + scaled * d * (ratios[n] / n);
    return log_of(scaled).derivative() - (order == 2 ? 1 : 0);
  }
  /// The slope h obeys h' = -h (x + h), which gives its Taylor coefficients one by one.
  static double from_slope(int order, double x) {
    std::vector<double> h{first_lane(slope(simd::Pack<double>(x)))};
    for (int n = 0; n + 1 < order; ++n) {
      double sum = x * h[n] + (n > 0 ? h[n - 1] : 0);
      for (int k = 0; k <= n; ++k) sum += h[k] * h[n - k];
      h.push_back(-sum / (n + 1));
    }
    return h.back() * factorial(order - 1);
  }
};

const Registered<Ndtr, Erfcx, LogNdtr> normal;

}  // namespace
}  // namespace backplane::kernels
