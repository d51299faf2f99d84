#pragma once

#include <backplane/kernels/detail/math/exponential.hpp>

namespace backplane::simd {
namespace detail {

/// exp(b log(a)) loses digits, so float32 computes it in float64. float64 has no wider type, and calls std::pow.
template <class T>
HWY_NOINLINE Pack<T> general_pow(Pack<T> a, Pack<T> b) {
  const auto exact = [](T base, T exponent) { return std::pow(base, exponent); };
  if constexpr (is_float32<T> && !has_one_lane<T>) {
    const Pack<T> size = in_float64([](auto base, auto exponent) { return exp(exponent * log(base)); }, abs(a), b);
    const Pack<T> negative = where(b == floor(b), where(0.5 * b == floor(0.5 * b), size, -size), not_a_number<T>);
    const Pack<T> result = where(copy_sign(1, a) < 0, negative, size);
    const Mask<T> ordinary = isfinite(a) & isfinite(b) & ((a != 0) | (copy_sign(1, a) > 0));
    return all(ordinary) ? result : where(ordinary, result, per_lane(exact, a, b));
  } else {
    return per_lane(exact, a, b);
  }
}

}  // namespace detail

/// The usual exponents, integers up to 4 in size and halves up to 1.5, cost a few multiplications.
template <class T>
HWY_INLINE Pack<T> pow(Pack<T> a, std::type_identity_t<Pack<T>> b) {
  if (all(b == 2)) return a * a;
  if (all(b == 1)) return a;
  const Mask<T> takes_root = b != floor(b);
  const Pack<T> factors = where(takes_root, 2 * abs(b), abs(b));
  const Mask<T> is_usual = (factors <= 4) & (factors == floor(factors));
  if (!any(is_usual)) return detail::general_pow(a, b);

  Pack<T> factor = a;
  // Unlike a square root, pow ignores the sign of a zero and of an infinity.
  if (any(takes_root)) factor = where(takes_root, sqrt(where(a == -infinity<T>, -a, a + 0)), a);
  if (any(b < 0)) factor = where(b < 0, 1 / factor, factor);
  const auto nth = [&](int n) { return where(factors >= n, factor, 1); };
  const Pack<T> product = (nth(1) * nth(2)) * (nth(3) * nth(4));
  return all(is_usual) ? product : where(is_usual, product, detail::general_pow(a, b));
}

template <class T>
HWY_INLINE Pack<T> hypot(Pack<T> a, std::type_identity_t<Pack<T>> b) {
  // A power of two brings the squares into range, and changes no digit.
  constexpr T limit = is_float32<T> ? 0x1p40 : 0x1p400;
  constexpr T step = is_float32<T> ? 0x1p90 : 0x1p700;
  const Pack<T> larger = fast_max(abs(a), abs(b));
  const auto scale = [&](T if_large, T if_small) {
    return where(larger > limit, if_large, where(larger < 1 / limit, Pack<T>(if_small), 1));
  };
  const Pack<T> x = a * scale(1 / step, step);
  const Pack<T> y = b * scale(1 / step, step);
  const Pack<T> length = sqrt(mul_add(x, x, y * y)) * scale(step, 1 / step);
  return where((abs(a) == infinity<T>) | (abs(b) == infinity<T>), infinity<T>, length);
}

}  // namespace backplane::simd
