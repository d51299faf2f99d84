// Trigonometric functions and their inverses. Only the inverses are Highway's: its cosine of 0 is not 1.
#pragma once

#include <hwy/contrib/math/math-inl.h>

#include <backplane/kernels/detail/math/exponential.hpp>
#include <numbers>

namespace backplane::simd {
namespace detail {

/// An angle as whole quarter turns, and the sine and cosine of the rest, which is at most an eighth of a turn.
template <class T>
struct ReducedAngle {
  Pack<T> quarters;
  Pack<T> sine;
  Pack<T> cosine;

  HWY_INLINE explicit ReducedAngle(Pack<T> x) : quarters(nearest_to_product(x, 2 * std::numbers::inv_pi)) {
    constexpr std::size_t terms = is_float32<T> ? 4 : 8;
    static constexpr auto of_sine =
        series<T, terms>([](int k) { return (k % 2 == 0 ? -1 : 1) / factorial(2 * k + 3); });
    static constexpr auto of_cosine =
        series<T, terms>([](int k) { return (k % 2 == 0 ? -1 : 1) / factorial(2 * k + 2); });
    // pi / 2 in three parts. The first step is exact because it is fused.
    Pack<T> rest = mul_add(-quarters, is_float32<T> ? 0x1.921fb6p+0 : 0x1.921fb54442d18p+0, x);
    rest = mul_add(-quarters, is_float32<T> ? -0x1.777a5cp-25 : 0x1.1a62633145c07p-54, rest);
    rest = mul_add(-quarters, is_float32<T> ? -0x1.ee59dap-50 : -0x1.f1976b7ed8fbcp-110, rest);
    const Pack<T> square = rest * rest;
    sine = where(x == 0, x, mul_add(polynomial(square, of_sine), rest * square, rest));
    cosine = mul_add(polynomial(square, of_cosine), square, 1);
  }

  /// sin(x + more_quarters * pi / 2).
  HWY_INLINE Pack<T> sine_after(int more_quarters) const {
    const Pack<T> turns = 0.25 * (quarters + more_quarters);
    const Pack<T> phase = turns - floor(turns);
    const Pack<T> size = where((phase == 0) | (phase == 0.5), sine, cosine);
    return where(phase < 0.5, size, -size);
  }
};

/// Calls `near` on the reduced angle where range reduction is accurate, and the scalar `anywhere` for larger angles.
template <class T, class Near, class Anywhere>
HWY_INLINE Pack<T> of_angle(Pack<T> x, Near near, Anywhere anywhere) {
  if constexpr (has_one_lane<T> || !HWY_NATIVE_FMA) return per_lane(anywhere, x);
  const Mask<T> is_near = abs(x) < (is_float32<T> ? 1e5 : 1e12);
  const Pack<T> result = near(ReducedAngle<T>(x));
  return HWY_LIKELY(all(is_near)) ? result : where(is_near, result, per_lane(anywhere, x));
}

}  // namespace detail

template <class T>
HWY_INLINE Pack<T> sin(Pack<T> x) {
  const auto near = [](const auto& angle) { return angle.sine_after(0); };
  return detail::of_angle(x, near, [](T angle) { return std::sin(angle); });
}

template <class T>
HWY_INLINE Pack<T> cos(Pack<T> x) {
  const auto near = [](const auto& angle) { return angle.sine_after(1); };
  return detail::of_angle(x, near, [](T angle) { return std::cos(angle); });
}

template <class T>
HWY_INLINE Pack<T> tan(Pack<T> x) {
  const auto near = [](const auto& angle) { return angle.sine_after(0) / angle.sine_after(1); };
  return detail::of_angle(x, near, [](T angle) { return std::tan(angle); });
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
HWY_INLINE Pack<T> atan2(Pack<T> y, std::type_identity_t<Pack<T>> x) {
  if constexpr (has_one_lane<T>) return std::atan2(first_lane(y), first_lane(x));
  // Two zeros have the slope 0, and two infinities the slope 1.
  const Pack<T> slope = where(abs(y) == abs(x), sign(abs(y)), abs(y) / abs(x));
  const Pack<T> angle = atan(slope);
  return copy_sign(where(copy_sign(1, x) < 0, std::numbers::pi - angle, angle), y);
}

}  // namespace backplane::simd
