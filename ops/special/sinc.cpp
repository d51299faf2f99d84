#include <numbers>

#include "kernels/family.hpp"
#include "special/derivative.hpp"
#include "special/taylor.hpp"

namespace backplane::kernels {
namespace {

using std::numbers::pi;

/// x as a whole number and a rest of at most a half. That is exact, where multiplying by pi first would move the zeros.
template <class T>
struct HalfTurns {
  simd::Pack<T> rest;
  /// -1 if the whole number is odd, and else 1.
  simd::Pack<T> parity;

  HWY_INLINE explicit HalfTurns(simd::Pack<T> x) {
    const simd::Pack<T> whole = round(x);
    rest = where(abs(x) == simd::infinity<T>, 0, x - whole);
    parity = where(2 * round(0.5 * whole) == whole, simd::Pack<T>(1), -1);
  }
  /// sin(pi x) / pi.
  HWY_INLINE simd::Pack<T> sine_by_pi() const { return parity * rest * near_zero(rest); }
  HWY_INLINE simd::Pack<T> cosine() const {
    const simd::Pack<T> to_zero = 0.5 - abs(rest);
    return parity * pi * to_zero * near_zero(to_zero);
  }

  static constexpr std::size_t terms = simd::is_float32<T> ? 7 : 11;
  static constexpr double coefficient(int k) {
    return k == 0 ? 1 : -coefficient(k - 1) * pi * pi / (2 * k * (2 * k + 1));
  }
  /// sinc and its slope, up to a half.
  static HWY_INLINE simd::Pack<T> near_zero(simd::Pack<T> x) {
    static constexpr auto taylor = simd::series<T, terms>(coefficient);
    return polynomial(x * x, taylor);
  }
  static HWY_INLINE simd::Pack<T> slope_near_zero(simd::Pack<T> x) {
    static constexpr auto taylor = simd::series<T, terms>([](int k) { return (2 * k + 2) * coefficient(k + 1); });
    return x * polynomial(x * x, taylor);
  }
};

struct Sinc : UnaryWithDerivatives<Sinc> {
  static constexpr auto signature = "sinc(Tensor x) -> Tensor";
  static constexpr auto description = "sin(pi * x) / (pi * x), and 1 at 0";

  static auto value(auto x) {
    const HalfTurns turns(x);
    return turns.parity * where(x == 0, 1, turns.rest / x) * turns.near_zero(turns.rest);
  }
  static auto slope(auto x) {
    const HalfTurns turns(x);
    return where(abs(x) < 0.5, turns.slope_near_zero(turns.rest), (turns.cosine() - value(x)) / x);
  }

  /// The derivatives over the powers of pi obey pi x s[n] + n s[n - 1] = sin(pi x + n pi / 2). That is stable upwards
  /// while n is below |pi x|, and downwards above it.
  static double higher_derivative(int order, double x) {
    const HalfTurns turns{simd::Pack<double>(x)};
    const std::array waves{pi * first_lane(turns.sine_by_pi()), first_lane(turns.cosine())};
    const auto wave = [&](int n) { return alternating(n / 2) * waves[n % 2]; };
    double scaled = 0;
    if (pi * std::abs(x) > order) {
      for (int n = 0; n <= order; ++n) scaled = (wave(n) - n * scaled) / pi / x;
    } else {
      for (int n = 3 * order + 24; n > order; --n) scaled = (wave(n) - pi * x * scaled) / n;
    }
    return scaled * std::pow(pi, order);
  }
};

const Registered<Sinc> cardinal_sine;

}  // namespace
}  // namespace backplane::kernels
