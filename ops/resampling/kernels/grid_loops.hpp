// The loops over a block of points, for two layouts of the channels. Both take and give matrices with a row for each
// channel, and have the same members.
#pragma once

#include "kernels/round_up.hpp"
#include "nn/kernels/buffers.hpp"
#include "resampling/kernels/grid_taps.hpp"

namespace backplane::kernels {

/// Works on the tensors as they are, one channel after another. That suits few channels, or few points.
template <class T>
class ChannelRows {
 public:
  using Taps = GridTaps<T>;

  /// The rows of the matrices lie `pitch` apart.
  ChannelRows(int64_t channels, int64_t /*items*/, int64_t pitch) : channels_(channels), pitch_(pitch) {}

  const T* read(const T* matrix, int64_t /*items*/) const { return matrix; }
  /// fill(sums) adds to zeros. There is no gap between the rows.
  template <class Fill>
  void accumulate(T* matrix, int64_t items, const Fill& fill) const {
    std::fill_n(matrix, channels_ * items, 0);
    fill(matrix);
  }

  HWY_NOINLINE void sample(const Taps& taps, const T* x, T* y) const {
    for (int64_t channel = 0; channel < channels_; ++channel) {
      Row sums{};
      for (int64_t tap = 0; tap < taps.count(); ++tap)
        add_products(taps, tap, x + channel * taps.area(), taps.weights[tap], sums);
      std::copy_n(sums.data(), taps.points(), y + channel * pitch_);
    }
  }

  /// Adds the points' gradients to those of their pixels.
  HWY_NOINLINE void scatter(const Taps& taps, const T* grad, T* of_x) const {
    const int64_t points = taps.points();
    for (int64_t channel = 0; channel < channels_; ++channel) {
      T* sums = of_x + channel * taps.area();
      const T* upstream = grad + channel * pitch_;
      for (int64_t tap = 0; tap < taps.count(); ++tap) {
#pragma GCC unroll 4
        for (int64_t p = 0; p < points; ++p) {
          if (const int64_t pixel = taps.pixels[tap][p]; pixel >= 0) sums[pixel] += upstream[p] * taps.weights[tap][p];
        }
      }
    }
  }

  HWY_NOINLINE void differentiate_weights(Taps& taps, const T* grad, const T* x) const {
    std::fill_n(taps.of_weights.begin(), taps.count(), Row{});
    Row upstream{};
    for (int64_t channel = 0; channel < channels_; ++channel) {
      std::copy_n(grad + channel * pitch_, taps.points(), upstream.data());
      for (int64_t tap = 0; tap < taps.count(); ++tap)
        add_products(taps, tap, x + channel * taps.area(), upstream, taps.of_weights[tap]);
    }
  }

 private:
  using Row = typename Taps::template Row<T>;

  /// sums += factors * what one tap of each point reads.
  static HWY_INLINE void add_products(const Taps& taps, int64_t tap, const T* channel, const Row& factors, Row& sums) {
    const auto& pixels = taps.pixels[tap];
    const int64_t filled = taps.filled_points();
    Row values;
#pragma GCC unroll 8
    for (int64_t p = 0; p < filled; ++p) values[p] = pixels[p] >= 0 ? channel[pixels[p]] : 0;
#pragma omp simd
    for (int64_t p = 0; p < filled; ++p) sums[p] += values[p] * factors[p];
  }

  int64_t channels_;
  int64_t pitch_;
};

/// Works on transposed copies, in which the channels of a pixel or a point fill vectors of up to `MaxLanes`.
template <class T, std::size_t MaxLanes>
class ChannelPacks {
 public:
  using Taps = GridTaps<T>;

  /// Up to `items` columns of a matrix are used at a time.
  ChannelPacks(int64_t channels, int64_t items, int64_t pitch)
      : channels_(channels), width_(round_up(channels, lanes)), pitch_(pitch), copy_({items, width_}) {
    if (width_ != channels) std::fill_n(copy_.data(), items * width_, 0);
  }

  const T* read(const T* matrix, int64_t items) const {
    copy_transposed(copy_.data(), width_, matrix, pitch_, channels_, items);
    return copy_.data();
  }
  template <class Fill>
  void accumulate(T* matrix, int64_t items, const Fill& fill) const {
    std::fill_n(copy_.data(), items * width_, 0);
    fill(copy_.data());
    copy_transposed(matrix, pitch_, copy_.data(), width_, items, channels_);
  }

  HWY_NOINLINE void sample(const Taps& taps, const T* x, T* y) const {
    with_tap_count(
        taps, [&, width = width_, results = copy_.data() ](int64_t count) __attribute__((always_inline)) {
          for (int64_t p = 0, points = taps.points(); p < points; ++p) {
            for (int64_t i = 0; i < width; i += lanes) {
              // A point at NaN has no pixels, but its weights are NaN.
              auto sum = Set(tag, std::abs(taps.weights[0][p]) * 0);
#pragma GCC unroll 4
              for (int64_t tap = 0; tap < count; ++tap) {
                const int64_t pixel = taps.pixels[tap][p];
                if (pixel >= 0) sum = MulAdd(LoadU(tag, x + pixel * width + i), Set(tag, taps.weights[tap][p]), sum);
              }
              StoreU(sum, tag, results + p * width + i);
            }
          }
        });
    copy_transposed(y, pitch_, copy_.data(), width_, taps.points(), channels_);
  }

  HWY_NOINLINE void scatter(const Taps& taps, const T* grad, T* of_x) const {
    for_each_tap_inside(taps, [&, width = width_](int64_t tap, int64_t p, int64_t pixel) {
      const auto weight = Set(tag, taps.weights[tap][p]);
      for (int64_t i = 0; i < width; i += lanes) {
        T* sum = of_x + pixel * width + i;
        StoreU(MulAdd(LoadU(tag, grad + p * width + i), weight, LoadU(tag, sum)), tag, sum);
      }
    });
  }

  HWY_NOINLINE void differentiate_weights(Taps& taps, const T* grad, const T* x) const {
    std::fill_n(taps.of_weights.begin(), taps.count(), typename Taps::template Row<T>{});
    for_each_tap_inside(taps, [&, width = width_](int64_t tap, int64_t p, int64_t pixel) {
      auto sum = Zero(tag);
      for (int64_t i = 0; i < width; i += lanes)
        sum = MulAdd(LoadU(tag, x + pixel * width + i), LoadU(tag, grad + p * width + i), sum);
      taps.of_weights[tap][p] = GetLane(SumOfLanes(tag, sum));
    });
  }

 private:
  static constexpr simd::hn::CappedTag<T, MaxLanes> tag{};
  static constexpr int64_t lanes = simd::hn::MaxLanes(tag);

  /// Makes the usual number a constant.
  template <class Use>
  static HWY_INLINE void with_tap_count(const Taps& taps, const Use& use) {
    taps.count() == 4 ? use(4) : use(taps.count());
  }

  template <class Visit>
  static HWY_INLINE void for_each_tap_inside(const Taps& taps, const Visit& visit) {
    for (int64_t tap = 0; tap < taps.count(); ++tap) {
      for (int64_t p = 0, points = taps.points(); p < points; ++p) {
        if (taps.pixels[tap][p] >= 0) visit(tap, p, taps.pixels[tap][p]);
      }
    }
  }

  int64_t channels_;
  /// The channels, padded with zeros to whole vectors.
  int64_t width_;
  int64_t pitch_;
  Workspace<T> copy_;
};

}  // namespace backplane::kernels
