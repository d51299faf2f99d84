// Columns that each have statistics of their own, walked a row at a time as they lie in memory. A Band has the
// interface of a Slab, so one kernel serves both.
#pragma once

#include <boost/container/static_vector.hpp>
#include <functional>

#include "kernels/round_up.hpp"
#include "kernels/transposed_copy.hpp"
#include "nn/slab.hpp"

namespace backplane::kernels {

template <class T>
struct Band {
  using Pack = simd::Pack<T>;
  /// Long enough for memory to stream, and short enough for the statistics to stay in the first-level cache.
  static constexpr int64_t usual_width = 2048 / sizeof(T);
  /// For whole rows, which leave no gaps to jump.
  static constexpr int64_t widest = 4 * usual_width;
  /// One X for each pack of a row.
  template <class X>
  using Each = boost::container::static_vector<X, widest / Pack::lanes>;

  int64_t first;
  int64_t width;
  int64_t rows;
  int64_t stride;
  /// This many adjacent columns share their statistics.
  int64_t group = 1;
  /// Of a folded band: how far apart the columns lie that share their statistics, and the width of one more row.
  int64_t period = 0;
  int64_t tail = 0;

  /// Not for a folded band.
  int64_t population() const { return rows * group; }

  /// Narrow rows that follow each other without a gap are read several as one, which fills whole packs. For a group
  /// of 1, and a kernel that neither loads nor stores statistics.
  Band folded() const {
    const int64_t length = width * Pack::lanes;
    if (stride != width || width % Pack::lanes == 0 || length > usual_width || rows < 4 * Pack::lanes) return *this;
    return {first, length, rows / Pack::lanes, length, 1, width, rows % Pack::lanes * width};
  }

  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    const Band band = *this;
    const int64_t ahead = std::max<int64_t>(usual_width / band.width, 1);
    for (int64_t row = 0; row < band.rows + (band.tail > 0 ? 1 : 0); ++row) {
      const int64_t start = band.first + row * band.stride;
      const int64_t jump = row + ahead < band.rows ? ahead * band.stride : 0;
      for_each_pack<T>(row < band.rows ? band.width : band.tail, [&](int64_t i, int64_t count) {
        visit(Spot<T>{start + i, i, count, jump});
      });
    }
  }

  template <class Formula, class... Statistics>
  HWY_INLINE auto derive(const Formula& formula, const Statistics&... statistics) const {
    Each<decltype(formula(statistics[0]...))> results;
    for (int64_t i = 0; i * Pack::lanes < width; ++i) results.push_back(formula(statistics[i]...));
    return results;
  }

  HWY_INLINE Each<PackSum<T>> new_sum() const {
    return derive([] { return PackSum<T>(); });
  }

  HWY_INLINE Each<Pack> total(const Each<PackSum<T>>& sums) const {
    Each<Pack> totals = derive([](const PackSum<T>& sum) { return sum.value(); }, sums);
    if (period != 0) return unfolded(totals, std::plus<>());
    if (group == 1) return totals;
    std::array<T, widest> columns = to_columns(totals);
    for (int64_t i = 0; i < width; i += group) std::fill_n(&columns[i], group, sum_of_elements(&columns[i], group));
    return to_packs(columns.data());
  }

  template <class Term>
  HWY_INLINE Each<Pack> sum(const Term& term) const {
    Each<PackSum<T>> sums = new_sum();
    each([&](Spot<T> at) { at.of(sums).add(at.masked(term(at))); });
    return total(sums);
  }

  /// For a group of 1. It may pass over NaN.
  HWY_INLINE Each<Pack> peak(const T* array) const {
    Each<Pack> highest = derive([] { return Pack(-simd::infinity<T>); });
    each([&](Spot<T> at) { at.of(highest) = fast_max(at.load(array, -simd::infinity<T>), at.of(highest)); });
    return period == 0 ? highest : unfolded(highest, [](T a, T b) { return std::max(a, b); });
  }

  /// Statistics are stored as one number for each group.
  Each<Pack> load_statistic(const T* from) const {
    if (group == 1) return to_packs(from);
    std::array<T, widest> columns;
    for (int64_t i = 0; i < width; i += group) std::fill_n(&columns[i], group, *from++);
    return to_packs(columns.data());
  }
  void store_statistic(T* to, const Each<Pack>& statistic) const {
    const std::array<T, widest> columns = to_columns(statistic);
    for (int64_t i = 0; i < width; i += group) *to++ = columns[i];
  }

 private:
  template <class Combine>
  HWY_NOINLINE Each<Pack> unfolded(const Each<Pack>& parts, Combine combine) const {
    std::array<T, widest> columns = to_columns(parts);
    for (int64_t half = width / 2; half >= period; half /= 2) {
      for (int64_t i = 0; i < half; ++i) columns[i] = combine(columns[i], columns[half + i]);
    }
    for (int64_t i = period; i < width; i += period) std::copy_n(columns.data(), period, &columns[i]);
    return to_packs(columns.data());
  }
  Each<Pack> to_packs(const T* columns) const {
    Each<Pack> packs;
    for_each_pack<T>(width, [&](int64_t i, int64_t count) { packs.push_back(Pack::load(columns + i, count, 0)); });
    return packs;
  }
  static std::array<T, widest> to_columns(const Each<Pack>& packs) {
    std::array<T, widest> columns;
    for (std::size_t i = 0; i < packs.size(); ++i) packs[i].store(&columns[i * Pack::lanes]);
    return columns;
  }
};

/// Cuts `matrices` dense matrices into bands of whole groups, and calls visit(band) on the host's threads. The
/// matrices have elements, a group fits in a usual band, and an element costs `work` simple operations.
template <class T, class Visit>
void for_each_band(int64_t matrices, int64_t rows, int64_t columns, int64_t group, int64_t work, const Visit& visit) {
  // Threads part at whole packs where they can.
  const int64_t unit = group == 1 ? simd::Pack<T>::lanes : group;
  const int64_t units = divide_up(columns, unit);
  const int64_t grain = grain_for(work * std::min(rows, default_grain) * std::min(unit, columns));
  const int64_t most_units = columns <= Band<T>::widest ? units : Band<T>::usual_width / unit;
  parallel_for(matrices * units, grain, [&](int64_t begin, int64_t end) {
    for (int64_t taken = 0; begin < end; begin += taken) {
      taken = std::min({most_units, units - begin % units, end - begin});
      const int64_t column = begin % units * unit;
      visit(Band<T>{begin / units * rows * columns + column, std::min(taken * unit, columns - column), rows, columns,
                    group});
    }
  });
}

/// A band that is one pack wide, so that its statistics stay in registers.
template <class T>
struct Strip {
  using Pack = simd::Pack<T>;

  int64_t first;
  int64_t width;
  int64_t rows;
  int64_t stride;

  int64_t population() const { return rows; }

  /// A spot's `column` is its place among the elements that share a statistic, as in a Slab.
  template <class Visit>
  HWY_INLINE void each(const Visit& visit) const {
    for (int64_t row = 0; row < rows; ++row) visit(Spot<T>{first + row * stride, row, width});
  }

  template <class Formula, class... Statistics>
  HWY_INLINE auto derive(const Formula& formula, const Statistics&... statistics) const {
    return formula(statistics...);
  }

  HWY_INLINE PackSum<T> new_sum() const { return {}; }
  HWY_INLINE Pack total(const PackSum<T>& sum) const { return sum.value(); }

  template <class Term>
  HWY_INLINE Pack sum(const Term& term) const {
    PackSum<T> terms;
    each([&](Spot<T> at) { terms.add(term(at)); });
    return total(terms);
  }

  /// It may pass over NaN.
  HWY_INLINE Pack peak(const T* array) const {
    Pack highest = -simd::infinity<T>;
    each([&](Spot<T> at) { highest = fast_max(at.load(array), highest); });
    return highest;
  }

  HWY_INLINE Pack load_statistic(const T* from) const { return Pack::load(from, width, 0); }
  HWY_INLINE void store_statistic(T* to, Pack statistic) const { statistic.store(to, width); }
};

/// Rows too short to fill packs, turned into the columns of a band.
template <class T>
class TurnedRows {
 public:
  static constexpr int64_t longest = 32;
  static constexpr int64_t most_rows = 512 / sizeof(T);

  static bool pays(int64_t rows, int64_t length) { return length <= longest && rows >= 8 && simd::Pack<T>::lanes > 1; }

  TurnedRows(const T* from, int64_t rows, int64_t length) : band_{0, rows, length, pitch} {
    copy_transposed(data(), pitch, from, length, rows, length);
  }

  const Band<T>& band() const { return band_; }
  T* data() { return elements_.data(); }
  void turn_back(T* to) const { copy_transposed(to, band_.rows, elements_.data(), pitch, band_.rows, band_.width); }

  template <class Visit>
  HWY_INLINE void for_each_strip(const Visit& visit) const {
    const int64_t length = band_.rows;
    for_each_pack<T>(band_.width, [&](int64_t i, int64_t count) { visit(Strip<T>{i, count, length, pitch}); });
  }

 private:
  static constexpr int64_t pitch = most_rows;

  alignas(64) std::array<T, longest * pitch> elements_;
  Band<T> band_;
};

}  // namespace backplane::kernels
