// The loops of group_norm. It sees x as rows that are normalised apart, each of some whole channels of one item.
#pragma once

#include "nn/kernels/buffers.hpp"
#include "nn/normalization/kernels/moments.hpp"
#include "nn/normalization/kernels/wide_norm.hpp"

namespace backplane::kernels {

/// The sums of a and of a * b, lane by lane.
template <class T>
struct SumAndDot {
  using Pack = simd::Pack<T>;

  Pack sum = 0;
  Pack dot = 0;

  /// pair(position) gives a and b, both 0 beyond the last element. Long runs are summed in two chains at once, a
  /// block at a time.
  template <class Pair>
  static HWY_INLINE SumAndDot over(int64_t first, int64_t length, const Pair& pair) {
    constexpr int64_t block = 64 * Pack::lanes;
    const auto of_block = [&](int64_t begin, int64_t end) {
      SumAndDot even;
      SumAndDot odd;
      const auto add = [&](SumAndDot& to, int64_t i, int64_t count) {
        const auto [a, b] = pair(PackPosition<T>{first + i, i, count});
        to = {to.sum + a, mul_add(a, b, to.dot)};
      };
      for (; begin + 2 * Pack::lanes <= end; begin += 2 * Pack::lanes) {
        add(even, begin, Pack::lanes);
        add(odd, begin + Pack::lanes, Pack::lanes);
      }
      for_each_pack<T>(end - begin, [&](int64_t i, int64_t count) { add(even, begin + i, count); });
      return SumAndDot{even.sum + odd.sum, even.dot + odd.dot};
    };
    if (length <= block) return of_block(0, length);
    CompensatedSum<T> sums;
    CompensatedSum<T> dots;
    for (int64_t begin = 0; begin < length; begin += block) {
      const SumAndDot part = of_block(begin, std::min(begin + block, length));
      sums.add(part.sum);
      dots.add(part.dot);
    }
    return {sums.value(), dots.value()};
  }
};

template <class T>
class GroupRows {
 public:
  /// For an x that has elements.
  GroupRows(const Tensor& x, int64_t groups, const Tensor& weight, double eps)
      : groups_(groups),
        rows_(x.size(0) * groups),
        channels_(x.size(1) / groups),
        area_(x.shape().from(2).product()),
        width_(channels_ * area_),
        x_(x.data<T>()),
        weight_(data_or_null<T>(weight)),
        eps_(eps) {}

  int64_t count() const { return rows_; }
  int64_t grain() const { return grain_for(norm_work * width_ + 64); }

  /// Returns whether the row's moments were in range. They are kept only then.
  HWY_FLATTEN bool normalise(int64_t row, const T* bias, T* y, T* kept) const {
    const Moments<T> moments = moments_of(row);
    if (HWY_UNLIKELY(!all(moments.in_range(eps_)))) {
      const auto own = [&](const T* parameters) {
        return parameters != nullptr ? parameters + first_channel(row) : nullptr;
      };
      normalise_widely<T>(x_, y, {row * width_, width_}, Centring::yes, eps_, {own(weight_), own(bias), 1, area_});
      return false;
    }
    if (kept != nullptr) Moments<T>::store(whole(row), moments, kept + row, rows_);
    const Pack scale = moments.inverse_deviation(eps_);
    const int64_t ahead = distance_ahead(row);
    for_each_weighted(row, bias, [=, x = x_](PackPosition<T> at, Pack factor, Pack shift) {
      __builtin_prefetch(x + at.offset + ahead);
      at.store(y, mul_add(moments.centred(at.load(x)), scale * factor, shift));
    });
    return true;
  }

  /// `sums` collects the weight's gradient followed by the bias's. `of_x` may be null, or the memory of `grad`.
  HWY_FLATTEN void differentiate(int64_t row, const T* kept, const T* grad, T* of_x, T* sums) const {
    const Moments<T> moments = Moments<T>::load(whole(row), kept + row, rows_);
    const Pack scale = moments.inverse_deviation(eps_);
    const auto centred = [moments, x = x_](PackPosition<T> at) { return moments.centred(at.load(x)); };
    T* of_weight = sums + first_channel(row);
    T* of_bias = of_weight + groups_ * channels_;
    CompensatedSum<T> grad_sum;
    CompensatedSum<T> grad_dot_x;
    if (area_ == 1) {
      for_each_weighted(row, nullptr, [&](PackPosition<T> at, Pack factor, Pack /*shift*/) {
        const Pack g = at.load(grad);
        const Pack product = at.masked(g * centred(at) * scale);
        at.in_segment().store(of_weight, at.in_segment().load(of_weight) + product);
        at.in_segment().store(of_bias, at.in_segment().load(of_bias) + g);
        grad_sum.add(g * factor);
        grad_dot_x.add(product * factor);
      });
    } else {
      const T* weights = weight_ != nullptr ? weight_ + first_channel(row) : nullptr;
      for (int64_t i = 0; i < channels_; ++i) {
        const auto [sum, dot] = SumAndDot<T>::over(row * width_ + i * area_, area_, [&](PackPosition<T> at) {
          return std::pair{at.load(grad), at.masked(centred(at) * scale)};
        });
        of_weight[i] += sum_of_lanes(dot);
        of_bias[i] += sum_of_lanes(sum);
        const Pack factor = weights != nullptr ? weights[i] : 1;
        grad_sum.add(sum * factor);
        grad_dot_x.add(dot * factor);
      }
    }
    if (of_x == nullptr) return;

    const Pack offset = whole(row).total(grad_sum) / width_;
    const Pack slope = whole(row).total(grad_dot_x) / width_ * scale;
    const int64_t ahead = distance_ahead(row);
    for_each_weighted(row, nullptr, [=, x = x_](PackPosition<T> at, Pack factor, Pack /*shift*/) {
      __builtin_prefetch(x + at.offset + ahead);
      __builtin_prefetch(grad + at.offset + ahead);
      at.store(of_x, ((at.load(grad) * factor - offset) - centred(at) * slope) * scale);
    });
  }

 private:
  using Pack = simd::Pack<T>;

  Segments<T> whole(int64_t row) const { return {row * width_, width_}; }
  int64_t first_channel(int64_t row) const { return row % groups_ * channels_; }
  /// A row is read twice. The second pass finds it in the cache, and fetches the next row meanwhile.
  int64_t distance_ahead(int64_t row) const { return row + 1 < rows_ && width_ <= (1 << 14) ? width_ : 0; }

  /// One pass around a guess of the mean is as accurate as two, if the guess is within a standard deviation of it.
  HWY_INLINE Moments<T> moments_of(int64_t row) const {
    constexpr int64_t samples = 8;
    const T* x = x_ + row * width_;
    if (width_ >= samples * Pack::lanes) {
      Pack sampled = 0;
      for (int64_t i = 0; i < samples; ++i) sampled += Pack::load(x + i * (width_ / samples));
      const Pack guess = sum_of_lanes(sampled) / (samples * Pack::lanes);
      const auto [sum, squares] = SumAndDot<T>::over(0, width_, [=](PackPosition<T> at) {
        const Pack deviation = at.masked(at.load(x) - guess);
        return std::pair{deviation, deviation};
      });
      const Pack remainder = sum_of_lanes(sum) / width_;
      const Pack variance = sum_of_lanes(squares) / width_ - remainder * remainder;
      if (all(remainder * remainder <= variance)) return {guess, remainder, variance};
    }
    return Moments<T>::of(whole(row), x_, Centring::yes);
  }

  /// Calls visit(position, weights, biases) for each pack of a row.
  template <class Visit>
  HWY_INLINE void for_each_weighted(int64_t row, const T* bias, const Visit& visit) const {
    const int64_t first = first_channel(row);
    const T* weight = weight_;
    if (area_ == 1) {
      return whole(row).for_each([&](PackPosition<T> at) {
        visit(at, weight != nullptr ? at.in_segment().load(weight + first) : 1,
              bias != nullptr ? at.in_segment().load(bias + first) : 0);
      });
    }
    for (int64_t i = 0; i < channels_; ++i) {
      const Pack factor = weight != nullptr ? weight[first + i] : 1;
      const Pack shift = bias != nullptr ? bias[first + i] : 0;
      Segments<T>{row * width_ + i * area_, area_}.for_each([&](PackPosition<T> at) { visit(at, factor, shift); });
    }
  }

  int64_t groups_;
  int64_t rows_;
  /// In a row.
  int64_t channels_;
  int64_t area_;
  int64_t width_;
  const T* x_;
  const T* weight_;
  double eps_;
};

}  // namespace backplane::kernels
