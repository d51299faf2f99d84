// Trigonometric functions and their inverses: Highway's, guarded outside their ranges.
#pragma once

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "kernels/math/basic.hpp"

namespace backplane::simd {
namespace steps {

/// `near(x)` for the angles that Highway reduces accurately, and `anywhere` lane by lane for the rest.
template <class T, class Near, class Anywhere>
HWY_INLINE Pack<T> of_angle(Pack<T> x, Near near, Anywhere anywhere) {
  if constexpr (has_one_lane<T>) return anywhere(first_lane(x));
  const Mask<T> is_near = abs(x) < 39000;
  const Pack<T> result = near(typename Pack<T>::Tag(), x.raw);
  return HWY_LIKELY(all(is_near)) ? result : where(is_near, result, per_lane(anywhere, x));
}

}  // namespace steps

template <class T>
HWY_INLINE Pack<T> sin(Pack<T> x) {
  // The polynomial loses the sign of a zero.
  const auto near = [](auto tag, auto angle) {
    return where(Pack<T>(angle) == 0, Pack<T>(angle), hn::Sin(tag, angle));
  };
  return steps::of_angle(x, near, [](T angle) { return std::sin(angle); });
}

template <class T>
HWY_INLINE Pack<T> cos(Pack<T> x) {
  const auto near = [](auto tag, auto angle) { return hn::Cos(tag, angle); };
  return steps::of_angle(x, near, [](T angle) { return std::cos(angle); });
}

template <class T>
HWY_INLINE Pack<T> tan(Pack<T> x) {
  if constexpr (has_one_lane<T>) return std::tan(first_lane(x));
  return sin(x) / cos(x);
}

template <class T>
HWY_INLINE Pack<T> asin(Pack<T> x) {
  if constexpr (has_one_lane<T>) return std::asin(first_lane(x));
  return hn::Asin(typename Pack<T>::Tag(), x.raw);
}

template <class T>
HWY_INLINE Pack<T> acos(Pack<T> x) {
  if constexpr (has_one_lane<T>) return std::acos(first_lane(x));
  return hn::Acos(typename Pack<T>::Tag(), x.raw);
}

template <class T>
HWY_INLINE Pack<T> atan(Pack<T> x) {
  if constexpr (has_one_lane<T>) return std::atan(first_lane(x));
  return hn::Atan(typename Pack<T>::Tag(), x.raw);
}

template <class T>
HWY_INLINE Pack<T> atan2(Pack<T> y, Pack<T> x) {
  if constexpr (has_one_lane<T>) return std::atan2(first_lane(y), first_lane(x));
  // Two zeros have the slope 0, and two infinities the slope 1.
  const Pack<T> slope = where(abs(y) == abs(x), sign(abs(y)), abs(y) / abs(x));
  const Pack<T> angle = atan(slope);
  return copy_sign(where(copy_sign(1, x) < 0, std::numbers::pi - angle, angle), y);
}

}  // namespace backplane::simd
