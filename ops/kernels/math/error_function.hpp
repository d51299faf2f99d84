// The error function and the normal distribution. float32 has vector forms, and float64 is the C library's.
#pragma once

#include "kernels/math/exponential.hpp"

namespace backplane::simd {
namespace steps {

/// exp(x^2) erfc(x) for x >= 0, up to where erfc vanishes in float32; beyond that it is merely finite.
HWY_INLINE Pack<float> scaled_erfc(Pack<float> x) {
  // Interpolates (x + 2) exp(x^2) erfc(x) at the Chebyshev points of u = (x - 2) / (x + 2), for x in [0, 10.2].
  static constexpr std::array fit{1.02158276F,    -0.687160857F,  0.279469179F,     -0.0364371224F,  -0.0214815817F,
                                  0.00644579001F, 0.00297928595F, -0.000765609266F, -0.000467521116F};
  x = fast_min(x, 11);
  const Pack<float> inverse = 1 / (x + 2);
  return polynomial((x - 2) * inverse, fit) * inverse;
}

}  // namespace steps

template <class T>
HWY_INLINE Pack<T> erfc(Pack<T> x) {
  if constexpr (is_float32<T> && !has_one_lane<T>) {
    const Pack<T> tail = exp(-(x * x)) * steps::scaled_erfc(abs(x));
    return where(x == 0, 1, where(x < 0, 2 - tail, tail));
  } else {
    return per_lane([](T value) { return std::erfc(value); }, x);
  }
}

template <class T>
HWY_INLINE Pack<T> erf(Pack<T> x) {
  if constexpr (is_float32<T> && !has_one_lane<T>) {
    static constexpr auto taylor = series<T, 8>(
        [](int k) { return (k % 2 == 0 ? 2 : -2) * std::numbers::inv_sqrtpi / factorial(k) / (2 * k + 1); });
    // Stopping where the result is 1 keeps the exponential clear of slow subnormals.
    const Pack<T> size = where(abs(x) > 4, 4, abs(x));
    const Pack<T> tail = exp(-(size * size)) * steps::scaled_erfc(size);
    return copy_sign(where(size < 0.75, size * polynomial(size * size, taylor), 1 - tail), x);
  } else {
    return per_lane([](T value) { return std::erf(value); }, x);
  }
}

/// The standard normal distribution function, accurate in its lower tail.
template <class T>
HWY_INLINE Pack<T> normal_cdf(Pack<T> x) {
  constexpr double sqrt_half = std::numbers::sqrt2 / 2;
  if constexpr (is_float32<T> && !has_one_lane<T>) {
    const Pack<T> tail = exp(-0.5 * x * x) * (0.5 * steps::scaled_erfc(abs(x) * sqrt_half));
    return where(x < 0, tail, 1 - tail);
  } else {
    return per_lane([](double value) { return 0.5 * std::erfc(-value * sqrt_half); }, x);
  }
}

}  // namespace backplane::simd
