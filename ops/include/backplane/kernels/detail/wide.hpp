// Packs of doubles, in which sums of either floating type are kept.
#pragma once

#include <backplane/kernels/pack.hpp>

namespace backplane::kernels {

using Wide = simd::Pack<double>;

template <class T>
HWY_INLINE Wide load_wide(const T* from) {
  if constexpr (std::is_same_v<T, double>) {
    return Wide::load(from);
  } else {
    return simd::hn::PromoteTo(Wide::Tag(), simd::hn::LoadU(simd::hn::Rebind<T, Wide::Tag>(), from));
  }
}

/// For fewer elements than lanes. The spare lanes repeat the first.
template <class T>
HWY_INLINE Wide load_wide(const T* from, int64_t count) {
  const auto loaded = simd::Pack<T>::load(from, count, *from);
  if constexpr (std::is_same_v<T, double>) {
    return loaded;
  } else if constexpr (simd::Pack<T>::lanes == 1) {
    return *from;
  } else {
    return simd::hn::PromoteTo(Wide::Tag(), simd::hn::LowerHalf(loaded.raw));
  }
}

}  // namespace backplane::kernels
