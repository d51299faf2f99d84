// The order of sorts and selections. NaN is larger than every number, and equal elements keep their order.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace backplane::kernels {

/// Elements of every dtype become unsigned keys in the same order, so that one sort serves them all.
struct SortEntry {
  uint64_t key;
  int64_t position;

  friend bool operator<(const SortEntry& a, const SortEntry& b) {
    return a.key != b.key ? a.key < b.key : a.position < b.position;
  }
};

template <class T>
uint64_t sort_key(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    constexpr Bits sign = Bits{1} << (8 * sizeof(T) - 1);
    if (std::isnan(value)) return ~Bits{0};
    // Adding 0 makes -0 equal to +0.
    const auto bits = std::bit_cast<Bits>(value + T{0});
    // All bits of a negative number flip, and only the sign of another, with no branch to mispredict.
    return bits ^ ((0 - bits / sign) | sign);
  } else {
    return static_cast<uint64_t>(value) ^ uint64_t { 1 } << 63;
  }
}

}  // namespace backplane::kernels
