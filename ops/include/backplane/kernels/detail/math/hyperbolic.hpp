// Hyperbolic functions and their inverses, in forms that neither cancel near 0 nor overflow before their results do.
#pragma once

#include <backplane/kernels/detail/math/exponential.hpp>

namespace backplane::simd {
namespace detail {

/// Beyond this, exp(-x) is negligible, and exp(x) is computed as the square of exp(x / 2) so as not to overflow early.
inline constexpr double hyperbolic_tail = 80;
/// Beyond this, 1 is negligible beside x, and x * x might overflow.
inline constexpr double inverse_hyperbolic_tail = 1e18;

/// log(1 + rest) where `size` is moderate, and log(2 size) in the tail.
template <class T>
HWY_INLINE Pack<T> inverse_hyperbolic(Pack<T> size, Pack<T> rest) {
  const Mask<T> in_tail = size > inverse_hyperbolic_tail;
  return log1p(where(in_tail, size, rest)) + where(in_tail, Pack<T>(std::numbers::ln2), 0);
}

}  // namespace detail

template <class T>
HWY_INLINE Pack<T> sinh(Pack<T> x) {
  const Mask<T> in_tail = abs(x) > detail::hyperbolic_tail;
  const Pack<T> grown = expm1(abs(x) * where(in_tail, Pack<T>(0.5), 1));
  return copy_sign(where(in_tail, 0.5 * grown * grown, 0.5 * (grown + grown / (grown + 1))), x);
}

template <class T>
HWY_INLINE Pack<T> cosh(Pack<T> x) {
  const Mask<T> in_tail = abs(x) > detail::hyperbolic_tail;
  const Pack<T> grown = exp(abs(x) * where(in_tail, Pack<T>(0.5), 1));
  return where(in_tail, 0.5 * grown * grown, 0.5 * grown + 0.5 / grown);
}

template <class T>
HWY_INLINE Pack<T> tanh(Pack<T> x) {
  if constexpr (has_one_lane<T>) return std::tanh(first_lane(x));
  // tanh(20) rounds to 1, so this exponential needs none of the guards of expm1.
  const auto split = detail::split_exp(2 * where(abs(x) > 20, 20, abs(x)));
  const Pack<T> power = detail::power_of_two(split.exponent);
  const Pack<T> grown = mul_add(split.fraction, power, power - 1);
  return copy_sign(grown / (grown + 2), x);
}

template <class T>
HWY_INLINE Pack<T> asinh(Pack<T> x) {
  return copy_sign(detail::inverse_hyperbolic(abs(x), abs(x) + x * x / (1 + sqrt(mul_add(x, x, 1)))), x);
}

template <class T>
HWY_INLINE Pack<T> acosh(Pack<T> x) {
  return where(x < 1, not_a_number<T>, detail::inverse_hyperbolic(x, (x - 1) + sqrt((x - 1) * (x + 1))));
}

template <class T>
HWY_INLINE Pack<T> atanh(Pack<T> x) {
  return copy_sign(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x);
}

}  // namespace backplane::simd
