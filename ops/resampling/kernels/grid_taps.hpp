// The pixels that the points of a grid read, and their weights. They are worked out for a block of points at a time.
#pragma once

#include <backplane/kernels/detail/math/basic.hpp>

#include "kernels/round_up.hpp"
#include "kernels/transposed_copy.hpp"
#include "resampling/kernels/cubic.hpp"
#include "resampling/kernels/grid_sampling.hpp"

namespace backplane::kernels {

/// One axis of an image: where a coordinate from -1 to 1 lies among its pixels, and what lies beyond them.
template <class T>
class GridAxis {
 public:
  using Pack = simd::Pack<T>;

  /// A place, where pixel i lies at i, and its derivative by the coordinate.
  struct Place {
    Pack position;
    Pack slope;
  };

  GridAxis(const GridSampling& sampling, int64_t axis)
      : padding_(sampling.padding),
        // The second differs only where T cannot count the pixels.
        last_(std::min(static_cast<T>(sampling.sizes[axis] - 1),
                       std::nextafter(static_cast<T>(sampling.sizes[axis]), T{0}))),
        low_(sampling.align_corners ? 0 : -0.5),
        span_(last_ - 2 * low_) {}

  HWY_INLINE Place place_of(Pack coordinate) const { return {(coordinate + 1) * (span_ / 2) + low_, span_ / 2}; }

  /// The place within the image that stands for this one. With zeros, there is none.
  HWY_INLINE Place padded(Place place) const {
    if (padding_ == GridPadding::zeros) return place;
    if (padding_ == GridPadding::reflection && span_ > 0) place = reflected(place);
    return {clamp(place.position, 0, last_), where((place.position > 0) & (place.position < last_), place.slope, 0)};
  }

  /// Without reflection, all places that are far outside read the same. This keeps an infinite one from giving NaN.
  HWY_INLINE Pack brought_near(Pack position) const {
    return padding_ == GridPadding::reflection ? position : clamp(position, -3, 2.0 * last_ + 3);
  }

  /// -1 for a whole position that is outside, or NaN.
  HWY_INLINE Pack pixel_at(Pack position) const { return where((position >= 0) & (position <= last_), position, -1); }

 private:
  HWY_INLINE Place reflected(Place place) const {
    const Pack distance = abs(place.position - low_);
    const Pack phase = abs(distance - floor(distance / (2 * span_)) * (2 * span_));
    const Pack outward = where(place.position < low_, -place.slope, place.slope);
    return {where(phase > span_, 2 * span_ - phase, phase) + low_, where(phase > span_, -outward, outward)};
  }

  GridPadding padding_;
  T last_;
  /// The position of the coordinate -1, and how far that of 1 lies from it.
  T low_;
  T span_;
};

/// A tap is one pixel that a point reads. Each row of this has an element for every point of the block.
template <class T>
class GridTaps {
 public:
  static constexpr int64_t block = 64;
  static constexpr int64_t max_taps = 64;
  template <class Element>
  using Row = std::array<Element, block>;

  /// The index of each tap's pixel within a channel, or a negative number if it is outside.
  alignas(64) std::array<Row<int32_t>, max_taps> pixels;
  std::array<Row<T>, max_taps> weights;
  /// For the caller to fill: the gradient of each weight.
  std::array<Row<T>, max_taps> of_weights;

  explicit GridTaps(const GridSampling& sampling)
      : sampling_(sampling), depth_(sampling.axes == 3 ? sampling.side : 1) {
    // A flat image is a volume of one layer.
    axes_[2].pixels[0].fill(0);
    axes_[2].weights[0].fill(1);
  }

  int64_t count() const { return sampling_.side * sampling_.side * depth_; }
  int64_t points() const { return points_; }
  /// The points, and harmless ones up to a whole pack. The rest of a row is not set.
  int64_t filled_points() const { return round_up(points_, simd::Pack<T>::lanes); }
  int64_t area() const { return sampling_.area(); }

  /// For up to `block` points.
  void place(const T* grid, int64_t points, bool with_slopes) {
    points_ = points;
    const int64_t filled = filled_points();
    if (points < block) coordinates_ = {};
    copy_transposed(coordinates_[0].data(), block, grid, sampling_.axes, points, sampling_.axes);
    for (int64_t axis = 0, stride = 1; axis < sampling_.axes; stride *= sampling_.sizes[axis++]) {
      place_along(axis, static_cast<int32_t>(stride), with_slopes);
    }
    for_each_tap([&](int64_t tap, int64_t i, int64_t j, int64_t k) {
#pragma omp simd
      for (int64_t p = 0; p < filled; ++p) {
        const int32_t a = axes_[0].pixels[i][p];
        const int32_t b = axes_[1].pixels[j][p];
        const int32_t c = axes_[2].pixels[k][p];
        pixels[tap][p] = (a + b + c) | ((a | b | c) >> 31);
        weights[tap][p] = axes_[0].weights[i][p] * axes_[1].weights[j][p] * axes_[2].weights[k][p];
      }
    });
  }

  /// From `of_weights`, after `place` with slopes.
  void store_grid_gradient(T* of_grid) {
    const int64_t filled = filled_points();
    coordinates_ = {};
    for (int64_t axis = 0; axis < sampling_.axes; ++axis) {
      const auto factors = [&](int64_t other, int64_t tap) {
        return (other == axis ? axes_[other].slopes : axes_[other].weights)[tap].data();
      };
      for_each_tap([&](int64_t tap, int64_t i, int64_t j, int64_t k) {
        const T* a = factors(0, i);
        const T* b = factors(1, j);
        const T* c = factors(2, k);
#pragma omp simd
        for (int64_t p = 0; p < filled; ++p) coordinates_[axis][p] += a[p] * b[p] * c[p] * of_weights[tap][p];
      });
    }
    copy_transposed(of_grid, sampling_.axes, coordinates_[0].data(), block, sampling_.axes, points_);
  }

 private:
  using Pack = simd::Pack<T>;

  struct AlongAxis {
    /// Times the axis's stride.
    std::array<Row<int32_t>, 4> pixels;
    std::array<Row<T>, 4> weights;
    /// The weights' derivatives by the coordinate.
    std::array<Row<T>, 4> slopes;
  };

  /// Calls visit(tap, and its number along each of the three axes).
  template <class Visit>
  HWY_INLINE void for_each_tap(const Visit& visit) const {
    int64_t tap = 0;
    for (int64_t k = 0; k < depth_; ++k) {
      for (int64_t j = 0; j < sampling_.side; ++j) {
        for (int64_t i = 0; i < sampling_.side; ++i) visit(tap++, i, j, k);
      }
    }
  }

  void place_along(int64_t axis, int32_t stride, bool with_slopes) {
    const int64_t filled = filled_points();
    const GridAxis<T> line(sampling_, axis);
    const int64_t side = sampling_.side;
    // A cubic's taps are padded one by one. The others' are placed around the padded point.
    const bool is_cubic = side == 4;
    std::array<Row<T>, 4> whole;
    Row<T> fractions;
    Row<T> slopes;
    for (int64_t p = 0; p < filled; p += Pack::lanes) {
      auto place = line.place_of(Pack::load(&coordinates_[axis][p]));
      if (!is_cubic) place = line.padded(place);
      const Pack position = line.brought_near(place.position);
      const Pack base = side == 1 ? round(position) : floor(position);
      (position - base).store(&fractions[p]);
      place.slope.store(&slopes[p]);
      for (int64_t i = 0; i < side; ++i) {
        line.pixel_at(is_cubic ? line.padded({base + (i - 1), 0}).position : base + i).store(&whole[i][p]);
      }
    }
    AlongAxis& along = axes_[axis];
    for (int64_t i = 0; i < side; ++i) {
#pragma omp simd
      for (int64_t p = 0; p < filled; ++p) along.pixels[i][p] = static_cast<int32_t>(whole[i][p]) * stride;
      weigh(i, sampling_.orders[axis], fractions, slopes, along.weights[i]);
      if (with_slopes) weigh(i, sampling_.orders[axis] + 1, fractions, slopes, along.slopes[i]);
    }
  }

  /// A derivative of the weight of a tap along one axis.
  void weigh(int64_t tap, int64_t order, const Row<T>& fractions, const Row<T>& slopes, Row<T>& result) const {
    const int64_t filled = filled_points();
    static constexpr std::array<Cubic, 2> linear{{{1, -1}, {0, 1}}};
    static constexpr std::array<Cubic, 4> cubic = cubic_weights();
    Cubic weight = sampling_.side == 4 ? cubic[tap] : sampling_.side == 2 ? linear[tap] : Cubic{1};
    for (int64_t i = 0; i < order; ++i) weight = {weight[1], 2 * weight[2], 3 * weight[3], 0};
    for (int64_t p = 0; p < filled; p += Pack::lanes) {
      Pack value = value_of_cubic(weight, Pack::load(&fractions[p]));
      for (int64_t i = 0; i < order; ++i) value = value * Pack::load(&slopes[p]);
      value.store(&result[p]);
    }
  }

  std::array<Row<T>, 3> coordinates_;
  std::array<AlongAxis, 3> axes_;
  GridSampling sampling_;
  int64_t depth_;
  int64_t points_ = 0;
};

}  // namespace backplane::kernels
