// Elementary functions of packs. Highway's return plausible wrong numbers outside their ranges, so each is guarded.
#pragma once

#include <hwy/contrib/math/math-inl.h>

#include <cmath>

#include "kernels/simd.hpp"

namespace backplane::simd {

template <class T>
HWY_INLINE Pack<T> sqrt(Pack<T> x) {
  if constexpr (Pack<T>::lanes == 1) return std::sqrt(hn::GetLane(x.raw));
  return hn::Sqrt(x.raw);
}

template <class T>
HWY_INLINE Pack<T> exp(Pack<T> x) {
  // Just past overflow, so that the result is still infinite.
  constexpr T highest = std::is_same_v<T, float> ? 89 : 710;
  return where(isnan(x), x, Pack<T>(hn::Exp(typename Pack<T>::Tag(), fast_min(x, highest).raw)));
}

template <class T>
HWY_INLINE Pack<T> log(Pack<T> x) {
  const Pack<T> special = where(x == 0, Pack<T>(-infinity<T>), where(x < 0, not_a_number<T>, x));
  return where((x > 0) & (x < infinity<T>), Pack<T>(hn::Log(typename Pack<T>::Tag(), x.raw)), special);
}

template <class T>
HWY_INLINE Pack<T> sin(Pack<T> x) {
  if (HWY_UNLIKELY(!all(abs(x) < 39000))) return per_lane([](T value) { return std::sin(value); }, x);
  return hn::Sin(typename Pack<T>::Tag(), x.raw);
}

template <class T>
HWY_INLINE Pack<T> cos(Pack<T> x) {
  if (HWY_UNLIKELY(!all(abs(x) < 39000))) return per_lane([](T value) { return std::cos(value); }, x);
  return hn::Cos(typename Pack<T>::Tag(), x.raw);
}

}  // namespace backplane::simd
