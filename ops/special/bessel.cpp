// The modified Bessel functions of the first kind, scaled so that they do not overflow.
#include <numbers>

#include "kernels/family.hpp"
#include "special/derivative.hpp"
#include "special/fitted.hpp"
#include "special/taylor.hpp"

namespace backplane::kernels {
namespace {

/// The mean of v^n exp(-x v) over the angle in v = 1 - cos(angle), for x >= 0. For n = 0 it is i0e, and for n = 1
/// i0e - i1e. Its slope is minus the next one, and both of its series have only positive terms.
double versine_moment(int n, double x) {
  const bool is_far = x > 25 + 2 * n;
  double term = is_far ? std::numbers::inv_sqrtpi / std::numbers::sqrt2 / std::sqrt(x) : std::exp(-2 * x);
  for (int k = 1; k <= n; ++k) term *= (k - 0.5) / (is_far ? x : k / 2.0);
  double sum = term;
  for (int k = 1; term > 0x1p-55 * sum && (!is_far || k < x); ++k) {
    term *= (k - 0.5) / k * (is_far ? (n + k - 0.5) / (2 * x) : 2 * x / (n + k));
    sum += term;
  }
  return sum;
}

/// For x < 0, the derivative of an even function changes its sign with each order. At 0 both sides count half.
double reflection(int order, double x) { return order % 2 == 0 || x > 0 ? 1 : x < 0 ? -1 : 0; }

struct I0e : UnaryWithDerivatives<I0e> {
  static constexpr auto signature = "i0e(Tensor x) -> Tensor";
  static constexpr auto description =
      "exp(-abs(x)) times the modified Bessel function of order 0. Its gradient at 0 is 0";

  static auto value(auto x) {
    const HalfLine line(abs(x));
    return where(x == 0, 1, line(fits::i0e_near, fits::i0e_far) * sqrt(line.decay));
  }
  static auto slope(auto x) {
    const HalfLine line(abs(x));
    return sign(x) * line(fits::i0e_slope_near, fits::i0e_slope_far) * line.decay * sqrt(line.decay);
  }
  static double higher_derivative(int order, double x) {
    return reflection(order, x) * alternating(order) * versine_moment(order, std::abs(x));
  }
};

struct I1e : UnaryWithDerivatives<I1e> {
  static constexpr auto signature = "i1e(Tensor x) -> Tensor";
  static constexpr auto description = "exp(-abs(x)) times the modified Bessel function of order 1";

  static auto value(auto x) {
    const HalfLine line(abs(x));
    return where(line.decay == 0, copy_sign(0, x),
                 x * (line(fits::i1e_near, fits::i1e_far) * line.decay) * sqrt(line.decay));
  }
  static auto slope(auto x) {
    const HalfLine line(abs(x));
    return where(x == 0, 0.5,
                 -(line(fits::i0e_slope_near, fits::i0e_slope_far) + line(fits::i1e_near, fits::i1e_far)) * line.decay *
                     sqrt(line.decay));
  }
  static double higher_derivative(int order, double x) {
    const double size = std::abs(x);
    return reflection(order + 1, x) * alternating(order) *
           (versine_moment(order, size) - versine_moment(order + 1, size));
  }
};

const Registered<I0e, I1e> bessel;

}  // namespace
}  // namespace backplane::kernels
