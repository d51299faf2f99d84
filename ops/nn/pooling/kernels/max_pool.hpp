// Max pooling with any window, several outputs of a row at a time.
#pragma once

#include <cmath>

#include "nn/pooling/kernels/max_pool_2x2.hpp"
#include "nn/pooling/kernels/sizes.hpp"

namespace backplane::kernels {

/// Finds the maxima of one plane. NaN counts as the largest, and the first of equal elements is chosen.
template <class T>
struct PlaneMaxima {
  Pooling pool;
  /// All planes, since a pack may read beyond its own.
  const T* x;
  int64_t x_size;
  T* y;
  Position<T>* argmax;

  void find_in(Interval planes) const {
    if (MaxPool2x2<T>::applies_to(pool)) planes.begin = MaxPool2x2<T>(pool).find_maxima(x, y, argmax, planes);
    // Stores cannot touch a local copy, so its members stay in registers.
    const PlaneMaxima local = *this;
    for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
      if (pool.horizontal.stride == 1) {
        local.find<1>(plane);
      } else if (pool.horizontal.stride == 2) {
        local.find<2>(plane);
      } else {
        local.find<0>(plane);
      }
    }
  }

  /// `Stride` is the horizontal stride, or 0 for one that needs gathering.
  template <int Stride>
  HWY_INLINE void find(int64_t plane) const {
    constexpr int64_t lanes = simd::Pack<T>::lanes;
    const WindowAxis& horizontal = pool.horizontal;
    const bool uses_packs =
        lanes > 1 && horizontal.stride <= 64 && horizontal.output > 1 && horizontal.kernel <= horizontal.input;
    const int64_t origin = plane * pool.input_area();
    const int64_t plane_end = (plane + 1) * pool.output_area();
    for (int64_t row = 0; row < pool.vertical.output; ++row) {
      const Interval rows = pool.vertical.inputs_of(row);
      for (int64_t column = 0; column < horizontal.output; column += lanes) {
        const int64_t out = plane * pool.output_area() + row * horizontal.output + column;
        const int64_t first_read = origin + rows.begin * horizontal.input + horizontal.position(column, 0);
        if (uses_packs && first_read >= 0 &&
            first_read + (rows.size() - 1) * horizontal.input + horizontal.kernel + horizontal.stride * lanes <=
                x_size) {
          // Lanes beyond the row may be stored too, since the next row overwrites them.
          find_pack<Stride>(x + origin, rows, column, out, plane_end - out);
          continue;
        }
        for (int64_t i = 0; i < std::min(lanes, horizontal.output - column); ++i) {
          find_one(x + origin, rows, horizontal.inputs_of(column + i), out + i);
        }
      }
    }
  }

  HWY_INLINE void find_one(const T* plane, Interval rows, Interval columns, int64_t out) const {
    int64_t best_position = rows.begin * pool.horizontal.input + columns.begin;
    T best = plane[best_position];
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t at = row * pool.horizontal.input + columns.begin; at < row * pool.horizontal.input + columns.end;
           ++at) {
        const bool is_better = plane[at] > best || std::isnan(plane[at]);
        best = is_better ? plane[at] : best;
        best_position = is_better ? at : best_position;
      }
    }
    y[out] = best;
    if (argmax != nullptr) argmax[out] = static_cast<Position<T>>(best_position);
  }

  /// Adjacent windows, one in each lane.
  template <int Stride>
  HWY_INLINE void find_pack(const T* plane, Interval rows, int64_t column, int64_t out, int64_t room) const {
    using Pack = simd::Pack<T>;
    const typename Pack::Tag tag;
    const hn::RebindToSigned<typename Pack::Tag> integers;
    const auto number = [&](int64_t value) { return hn::Set(integers, static_cast<Position<T>>(value)); };
    const int64_t width = pool.horizontal.input;
    const int64_t left = pool.horizontal.position(column, 0);
    auto steps = hn::Iota(integers, 0);
    if constexpr (Stride == 2) steps = hn::Add(steps, steps);
    if constexpr (Stride == 0) steps = hn::ConvertTo(integers, (Pack(hn::Iota(tag, 0)) * pool.horizontal.stride).raw);
    const auto lefts = hn::Add(number(left), steps);

    Pack best = -simd::infinity<T>;
    auto best_position = hn::Add(number(rows.begin * width), hn::IfThenZeroElse(hn::Lt(lefts, number(0)), lefts));
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t tap = 0; tap < pool.horizontal.kernel; ++tap) {
        const T* from = plane + row * width + left + tap;
        Pack value = Stride == 0 ? hn::GatherIndex(tag, from, steps) : hn::LoadU(tag, from);
#if HWY_TARGET != HWY_SCALAR
        if constexpr (Stride == 2) value = hn::ConcatEven(tag, Pack::load(from + Pack::lanes).raw, value.raw);
#endif
        const auto columns = hn::Add(lefts, number(tap));
        simd::Mask<T> is_better = (value > best) | isnan(value);
        if (pool.horizontal.padding > 0) {
          is_better = is_better & simd::Mask<T>{hn::RebindMask(
                                      tag, hn::And(hn::Lt(number(-1), columns), hn::Lt(columns, number(width))))};
        }
        best = where(is_better, value, best);
        best_position = hn::IfThenElse(hn::RebindMask(integers, is_better.raw), hn::Add(columns, number(row * width)),
                                       best_position);
      }
    }
    best.store(y + out, room);
    if (argmax == nullptr) return;
    if (room >= Pack::lanes) return hn::StoreU(best_position, integers, argmax + out);
    std::array<Position<T>, Pack::lanes> last;
    hn::StoreU(best_position, integers, last.data());
    std::copy_n(last.begin(), room, argmax + out);
  }
};

}  // namespace backplane::kernels
