// Evaluates the polynomials of fits.hpp.
#pragma once

#include <backplane/kernels/math.hpp>

#include "special/fits.hpp"

namespace backplane::kernels {

template <class T, class Fit>
HWY_INLINE simd::Pack<T> fitted(const Fit& fit, simd::Pack<T> t) {
  const auto& c = std::get<(simd::is_float32<T> ? 0 : 1)>(fit);
  // Four chains, which keep a long polynomial from waiting on each of its own steps.
  constexpr std::size_t count = std::tuple_size_v<std::remove_cvref_t<decltype(c)>>;
  const simd::Pack<T> square = t * t;
  std::array<simd::Pack<T>, 4> chains;
#pragma GCC unroll 64
  for (std::size_t from_end = 1; from_end <= count; ++from_end) {
    const std::size_t i = count - from_end;
    chains[i % 4] = from_end <= 4 ? simd::Pack<T>(c[i]) : mul_add(chains[i % 4], square * square, c[i]);
  }
  return mul_add(mul_add(chains[3], t, chains[2]), square, mul_add(chains[1], t, chains[0]));
}

/// Maps x from 0 to infinity onto [-1, 1].
template <class T>
struct HalfLine {
  /// 1 / (x + 4).
  simd::Pack<T> decay;

  HWY_INLINE explicit HalfLine(simd::Pack<T> x) : decay(1 / (x + 4)) {}
  HWY_INLINE simd::Pack<T> operator()(const auto& fit) const { return fitted(fit, mul_add(decay, -8, 1)); }
  /// For a function that has one fit up to x = 8, and one beyond.
  HWY_INLINE simd::Pack<T> operator()(const auto& near, const auto& far) const {
    const simd::Mask<T> is_far = decay < 1.0 / 12;
    const simd::Pack<T> result = all(is_far) ? 0 : fitted(near, mul_add(decay, -12, 2));
    return any(is_far) ? where(is_far, fitted(far, mul_add(decay, -24, 1)), result) : result;
  }
};

}  // namespace backplane::kernels
