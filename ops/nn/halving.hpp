// The commonest max pooling, over squares of 2 by 2 that do not overlap, as whole packs of the input.
#pragma once

#include "kernels/simd.hpp"
#include "nn/window.hpp"

namespace backplane::kernels {

namespace hn = simd::hn;

/// Where in its plane a maximum was found. As wide as T, so that packs of both have the same lanes.
template <class T>
using Position = hwy::MakeSigned<T>;

/// Packs run on past the end of a row. What they write there the next row overwrites, so planes go in order, and the
/// last ones of a thread's share, where that would reach too far, are left to the caller.
template <class T>
class Halving {
 public:
  static bool suits(const Window& window) {
    const auto halves = [](const WindowAxis& axis) {
      return axis.kernel == 2 && axis.stride == 2 && axis.padding == 0;
    };
    return lanes > 1 && halves(window.down) && halves(window.across);
  }

  explicit Halving(const Window& window)
      : width_(window.across.input),
        area_(window.input_area()),
        rows_(window.down.output),
        columns_(window.across.output),
        spare_planes_(lanes / (rows_ * columns_) + 1) {}

  /// Each returns the first plane that it left. `winners` may be null.
  HWY_FLATTEN int64_t find_maxima(const T* x, T* y, Position<T>* winners, Interval planes) const {
    const Halving self = *this;
    const auto twice = hn::Add(hn::Iota(integers, 0), hn::Iota(integers, 0));
    return for_each_row(planes, [=](int64_t origin, int64_t top, int64_t out) {
      for (int64_t column = 0; column < self.columns_; column += lanes) {
        const T* const from = x + origin + top + 2 * column;
        const auto [top_left, top_right] = load_pairs(from);
        const auto [bottom_left, bottom_right] = load_pairs(from + self.width_);
        Pack best = top_left;
        auto offset = hn::Zero(integers);
        const auto challenge = [&](Pack value, int64_t its_offset) {
          const simd::Mask<T> wins = (value > best) | isnan(value);
          best = where(wins, value, best);
          offset = hn::IfThenElse(hn::RebindMask(integers, wins.raw), number(its_offset), offset);
        };
        challenge(top_right, 1);
        challenge(bottom_left, self.width_);
        challenge(bottom_right, self.width_ + 1);
        best.store(y + out + column);
        if (winners == nullptr) continue;
        hn::StoreU(hn::Add(hn::Add(offset, twice), number(top + 2 * column)), integers, winners + out + column);
      }
    });
  }

  HWY_FLATTEN int64_t spread_gradient(const T* grad, const Position<T>* winners, T* x, Interval planes) const {
    const Halving self = *this;
    const auto doubled = hn::IndicesFromVec(tag, hn::ShiftRight<1>(hn::Iota(integers, 0)));
    return for_each_row(planes, [=](int64_t origin, int64_t top, int64_t out) {
      // An odd height leaves a last row that no window covers. As with an odd width, no position matches there.
      const int64_t end = top + 4 * self.width_ > self.area_ ? self.area_ : top + 2 * self.width_;
      for (int64_t row = top; row < end; row += self.width_) {
        for (int64_t column = 0; column < self.width_; column += lanes) {
          const auto spread = [&](auto values) { return hn::TableLookupLanes(values, doubled); };
          const auto won =
              hn::BitCast(integers, spread(hn::BitCast(tag, hn::LoadU(integers, winners + out + column / 2))));
          const auto columns = hn::Add(hn::Iota(integers, 0), number(column));
          const auto here =
              hn::And(hn::Lt(columns, number(2 * self.columns_)), hn::Eq(won, hn::Add(columns, number(row))));
          simd::prefetch_ahead(x + origin + row + column);
          hn::StoreU(hn::IfThenElseZero(hn::RebindMask(tag, here), spread(hn::LoadU(tag, grad + out + column / 2))),
                     tag, x + origin + row + column);
        }
      }
    });
  }

 private:
  using Pack = simd::Pack<T>;
  static constexpr int64_t lanes = Pack::lanes;
  static constexpr typename Pack::Tag tag{};
  static constexpr hn::RebindToSigned<typename Pack::Tag> integers{};

  static auto number(int64_t value) { return hn::Set(integers, static_cast<Position<T>>(value)); }

  static std::array<Pack, 2> load_pairs(const T* from) {
    simd::prefetch_ahead(from);
    simd::prefetch_ahead(from + lanes);
#if HWY_TARGET == HWY_SCALAR
    return {from[0], from[1]};
#else
    const auto low = hn::LoadU(tag, from);
    const auto high = hn::LoadU(tag, from + lanes);
    return {hn::ConcatEven(tag, high, low), hn::ConcatOdd(tag, high, low)};
#endif
  }

  /// Calls visit(the plane's start in x, the start in that plane of the windows' upper row, the row's start in y).
  template <class Visit>
  int64_t for_each_row(Interval planes, const Visit& visit) const {
    const Halving self = *this;
    const int64_t end = std::max(planes.begin, planes.end - spare_planes_);
    for (int64_t plane = planes.begin, out = plane * self.rows_ * self.columns_; plane < end; ++plane) {
      for (int64_t row = 0; row < self.rows_; ++row, out += self.columns_)
        visit(plane * self.area_, 2 * row * self.width_, out);
    }
    return end;
  }

  int64_t width_;
  int64_t area_;
  int64_t rows_;
  int64_t columns_;
  int64_t spare_planes_;
};

}  // namespace backplane::kernels
