#include <backplane/kernels/elementwise.hpp>
#include <numbers>

#include "kernels/family.hpp"
#include "special/fitted.hpp"

namespace backplane::kernels {
namespace {

/// erfinv(x) / x, from 1 - x^2. As a function of w = -log(1 - x^2) it is smooth, and grows as sqrt(w).
template <class T>
HWY_INLINE simd::Pack<T> erfinv_ratio(simd::Pack<T> complement) {
  const simd::Pack<T> w = -log(complement);
  simd::Pack<T> ratio = fitted(fits::erfinv_centre, mul_add(w, 0.25, -1));
  if (HWY_LIKELY(!any(w > 8))) return ratio;
  const simd::Pack<T> log_w = log(w);
  const simd::Pack<T> tail =
      where(log_w < 4, fitted(fits::erfinv_tail, log_w - 3), fitted(fits::erfinv_far_tail, (log_w - 5.25) * (1 / 1.5)));
  return where(w > 8, where(complement == 0, w, tail * sqrt(w)), ratio);
}

struct Erfinv : Unary<Erfinv> {
  static constexpr auto signature = "erfinv(Tensor x) -> Tensor";
  static constexpr auto description = "The inverse of erf";

  static auto value(auto x) { return x * erfinv_ratio((1 - x) * (1 + x)); }
  static auto gradient_from_result(auto g, auto y) { return g * (0.5 / std::numbers::inv_sqrtpi * exp(y * y)); }
};

struct Ndtri : Unary<Ndtri> {
  static constexpr auto signature = "ndtri(Tensor x) -> Tensor";
  static constexpr auto description = "The inverse of ndtr: the quantile of the standard normal distribution";

  static auto value(auto x) { return std::numbers::sqrt2 * (2 * x - 1) * erfinv_ratio(4 * x * (1 - x)); }
  static auto gradient_from_result(auto g, auto y) {
    return g * (std::numbers::sqrt2 / std::numbers::inv_sqrtpi * exp(0.5 * y * y));
  }
};

const Registered<Erfinv, Ndtri> inverse_normal;

}  // namespace
}  // namespace backplane::kernels
