// The elements that share a statistic, such as a maximum or a mean, walked a pack at a time. A kernel written against
// a Slab serves rows and channels, and through a Band columns too. Mark it HWY_FLATTEN, or its larger lambdas cost a
// call for each pack.
#pragma once

#include <backplane/parallel.hpp>
#include <backplane/shape.hpp>

#include "kernels/math/basic.hpp"

namespace backplane::kernels {

/// Calls visit(index, count) for each pack of [0, length). Only the last may have a count below the number of lanes.
template <class T, class Visit>
HWY_INLINE void for_each_pack(int64_t length, const Visit& visit) {
  constexpr int64_t lanes = simd::Pack<T>::lanes;
  int64_t index = 0;
  for (; index + lanes <= length; index += lanes) visit(index, lanes);
  if (index < length) visit(index, length - index);
}

/// sums += terms.
template <class T>
HWY_FLATTEN void add_elements(T* sums, const T* terms, int64_t length) {
  using Pack = simd::Pack<T>;
  for_each_pack<T>(length, [&](int64_t i, int64_t count) {
    (Pack::load(sums + i, count, 0) + Pack::load(terms + i, count, 0)).store(sums + i, count);
  });
}

/// The place of one pack, in every array that has the slab's layout.
template <class T>
struct Spot {
  using Pack = simd::Pack<T>;

  int64_t offset;
  /// The position in its segment.
  int64_t column;
  int64_t count;
  /// How far on a pack lies that will be wanted soon, and is too far away for the CPU to foresee; 0 if there is none.
  int64_t upcoming = 0;

  HWY_INLINE Pack load(const T* array, T fill = 0) const {
    prefetch(array);
    return Pack::load(array + offset, count, fill);
  }
  HWY_INLINE void store(T* array, Pack values) const {
    prefetch(array);
    values.store(array + offset, count);
  }
  HWY_INLINE void prefetch(const T* array) const {
    if (upcoming != 0) __builtin_prefetch(array + offset + upcoming);
  }
  /// This place's part of a statistic: all of a Slab's, and one item of a Band's.
  template <class Statistic>
  HWY_INLINE auto& of(Statistic& statistic) const {
    if constexpr (requires { statistic[0]; }) {
      return statistic[static_cast<std::size_t>(column) / Pack::lanes];
    } else {
      return statistic;
    }
  }
  /// The same place in an array that is as long as one segment.
  HWY_INLINE Spot in_segment() const { return {column, column, count}; }
  /// Zeroes the lanes that lie beyond the slab.
  HWY_INLINE Pack masked(Pack values) const {
    return count >= Pack::lanes ? values : where(Pack::first(count), values, 0);
  }
};

/// A sum whose error does not grow with its length: short plain blocks, joined by Kahan's method.
template <class T>
class PackSum {
 public:
  using Pack = simd::Pack<T>;

  HWY_INLINE void add(Pack term) {
    block_ += term;
    if (HWY_LIKELY(++pending_ < block_length)) return;
    const Pack joined = total_ + block_;
    // What the addition lost starts the next block. An infinite total loses nothing.
    block_ = where(abs(joined) < simd::infinity<T>, block_ - (joined - total_), 0);
    total_ = joined;
    pending_ = 0;
  }
  HWY_INLINE Pack value() const { return total_ + block_; }

 private:
  static constexpr int block_length = 32;

  Pack block_ = 0;
  Pack total_ = 0;
  int pending_ = 0;
};

/// Equally spaced segments of adjacent elements. Its statistics are packs whose lanes all hold the same number.
template <class T>
struct Slab {
  using Pack = simd::Pack<T>;

  int64_t first;
  int64_t length;
  int64_t segments = 1;
  int64_t stride = 0;

  /// How many elements share a statistic.
  int64_t population() const { return segments * length; }

  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    const Slab slab = *this;
    for (int64_t segment = 0; segment < slab.segments; ++segment) {
      const int64_t start = slab.first + segment * slab.stride;
      // The CPU does not foresee the jump to the next segment.
      const int64_t upcoming = segment + 1 < slab.segments ? slab.stride : 0;
      for_each_pack<T>(slab.length, [&](int64_t i, int64_t count) { visit(Spot<T>{start + i, i, count, upcoming}); });
    }
  }

  /// A statistic made from others.
  template <class Formula, class... Statistics>
  HWY_INLINE auto derive(const Formula& formula, const Statistics&... statistics) const {
    return formula(statistics...);
  }

  HWY_INLINE PackSum<T> new_sum() const { return {}; }
  HWY_INLINE Pack total(const PackSum<T>& sum) const { return sum_of_lanes(sum.value()); }

  template <class Term>
  HWY_INLINE Pack sum(const Term& term) const {
    PackSum<T> terms;
    each([&](Spot<T> at) { terms.add(at.masked(term(at))); });
    return total(terms);
  }

  /// It may pass over NaN.
  HWY_INLINE Pack peak(const T* array) const {
    Pack highest = -simd::infinity<T>;
    each([&](Spot<T> at) { highest = fast_max(at.load(array, -simd::infinity<T>), highest); });
    return fast_max_of_lanes(highest);
  }

  /// Statistics are stored as one number.
  HWY_INLINE Pack load_statistic(const T* from) const { return *from; }
  HWY_INLINE void store_statistic(T* to, Pack statistic) const { *to = first_lane(statistic); }
};

/// The sum of a dense array.
template <class T>
HWY_FLATTEN T sum_of_elements(const T* terms, int64_t length) {
  return first_lane(Slab<T>{0, length}.sum([&](Spot<T> at) { return at.load(terms); }));
}

}  // namespace backplane::kernels
