#include "probe/precision.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace backplane::gradcheck {

Precision Precision::of(NumberFormat format) {
  // rtol is a little above the square root of epsilon, which is what is left of a formula that loses half of its
  // digits. Kernels for the half formats compute in float32 and round once, so they get a few ulps instead.
  // clang-format off
  static constexpr std::array<Precision, 4> table{{
      // epsilon    rtol  smallest  largest     roundings
      {DBL_EPSILON, 1e-7, DBL_MIN,  DBL_MAX,    64, 16},
      {FLT_EPSILON, 1e-3, FLT_MIN,  FLT_MAX,    64, 16},
      {0x1p-10,     1e-2, 0x1p-14,  65504,      2,  2},
      {0x1p-7,      3e-2, FLT_MIN,  0x1.FEp127, 2,  2}}};
  // clang-format on
  return table.at(static_cast<std::size_t>(format));
}

Precision Precision::of(DType dtype) {
  return dispatch_floating(real_dtype(dtype), []<class T> {
    return of(std::is_same_v<T, float> ? NumberFormat::float32 : NumberFormat::float64);
  });
}

double Precision::round_to_half(double value) const {
  if (value == 0 || !std::isfinite(value)) return value;
  const double ulp = epsilon * std::max(std::ldexp(1.0, std::ilogb(value)), smallest);
  const double nearest = std::nearbyint(value / ulp) * ulp;
  return std::abs(nearest) <= largest ? nearest : std::copysign(HUGE_VAL, value);
}

}  // namespace backplane::gradcheck
