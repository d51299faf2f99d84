// The elements that share a statistic, such as a maximum or a mean, walked a pack at a time. A kernel written against
// a Slab serves rows, columns and channels alike. Mark it HWY_FLATTEN, or its larger lambdas cost a call for each pack.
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
  /// A pack that will be wanted soon, and too far away for the CPU to foresee; 0 if there is none.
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
    if (upcoming != 0) __builtin_prefetch(array + upcoming);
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

/// Equally spaced segments of adjacent elements. Its statistics are packs: with `by_lane`, a segment is at most one
/// pack long and each lane is a column with statistics of its own, and otherwise all lanes hold the same number.
template <class T>
struct Slab {
  using Pack = simd::Pack<T>;

  int64_t first;
  int64_t length;
  int64_t segments = 1;
  int64_t stride = 0;
  bool by_lane = false;

  /// How many elements share a statistic.
  int64_t population() const { return by_lane ? segments : segments * length; }

  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    const Slab slab = *this;
    for (int64_t segment = 0; segment < slab.segments; ++segment) {
      const int64_t start = slab.first + segment * slab.stride;
      // A column's pack may straddle two cache lines, and its last element names the one not yet seen.
      const int64_t upcoming =
          slab.by_lane && segment + 16 < slab.segments ? start + 16 * slab.stride + slab.length - 1 : 0;
      for_each_pack<T>(slab.length, [&](int64_t i, int64_t count) { visit(Spot<T>{start + i, i, count, upcoming}); });
    }
  }

  HWY_INLINE Pack total(const PackSum<T>& sum) const { return by_lane ? sum.value() : sum_of_lanes(sum.value()); }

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
    return by_lane ? highest : fast_max_of_lanes(highest);
  }

  /// Statistics are stored as one number, or one for each column.
  HWY_INLINE Pack load_statistic(const T* from) const { return by_lane ? Pack::load(from, length, 0) : Pack(*from); }
  HWY_INLINE void store_statistic(T* to, Pack statistic) const { statistic.store(to, by_lane ? length : 1); }
};

/// The sum of a dense array.
template <class T>
HWY_FLATTEN T sum_of_elements(const T* terms, int64_t length) {
  return first_lane(Slab<T>{0, length}.sum([&](Spot<T> at) { return at.load(terms); }));
}

/// A dense tensor's shape as the dims before one dim, that dim, and those after it. Rank 0 has one dim of size 1.
struct AroundDim {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;

  AroundDim(Dims shape, int64_t dim) {
    dim = normalize_dim(dim, shape.rank());
    if (shape.empty()) return;
    outer = shape.first(dim).product();
    size = shape[dim];
    inner = shape.from(dim + 1).product();
  }
};

}  // namespace backplane::kernels
