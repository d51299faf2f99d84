// What the norms share: a slab's mean and variance, and their gradients written with operators.
#pragma once

#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "nn/slab.hpp"

namespace backplane::kernels {

/// The cost of one element of a norm, in simple operations.
inline constexpr int64_t norm_work = 3;

enum class Centring : bool { no, yes };

template <class T>
struct Moments {
  using Pack = simd::Pack<T>;
  /// They are stored as this many arrays, each with one element for every row or channel.
  static constexpr int64_t arrays = 3;

  Pack mean = 0;
  /// What rounding took from the mean. It matters where the mean is far larger than the spread.
  Pack remainder = 0;
  Pack variance = 0;

  /// Two passes, since the mean of squares minus the squared mean would cancel.
  template <class Lines>
  static HWY_INLINE auto of(const Lines& lines, const T* x, Centring centring) {
    const Pack count = lines.population();
    const auto average = [&](Pack total) { return centring == Centring::yes ? total / count : 0; };
    const auto means = centring == Centring::yes
                           ? lines.derive(average, lines.sum([&](Spot<T> at) { return at.load(x); }))
                           : lines.derive([] { return Pack(0); });
    auto deviations = lines.new_sum();
    auto squares = lines.new_sum();
    lines.each([&](Spot<T> at) {
      const Pack deviation = at.masked(at.load(x) - at.of(means));
      at.of(deviations).add(deviation);
      at.of(squares).add(deviation * deviation);
    });
    const auto finish = [&](Pack centre, Pack of_deviations, Pack of_squares) {
      const Pack rest = average(of_deviations);
      return Moments{centre, rest, maximum(of_squares / count - rest * rest, 0)};
    };
    return lines.derive(finish, means, lines.total(deviations), lines.total(squares));
  }

  template <class Lines>
  static HWY_INLINE auto load(const Lines& lines, const T* from, int64_t array_length) {
    return lines.derive([](auto... parts) { return Moments{parts...}; }, lines.load_statistic(from),
                        lines.load_statistic(from + array_length), lines.load_statistic(from + 2 * array_length));
  }
  template <class Lines, class Statistic>
  static HWY_INLINE void store(const Lines& lines, const Statistic& moments, T* to, int64_t array_length) {
    lines.store_statistic(to, lines.derive([](const Moments& m) { return m.mean; }, moments));
    lines.store_statistic(to + array_length, lines.derive([](const Moments& m) { return m.remainder; }, moments));
    lines.store_statistic(to + 2 * array_length, lines.derive([](const Moments& m) { return m.variance; }, moments));
  }

  HWY_INLINE Pack centred(Pack x) const { return (x - mean) - remainder; }
  HWY_INLINE Pack inverse_deviation(double eps) const { return 1 / sqrt(variance + eps); }
};

/// The gradients of x, weight and, if there is such an input, bias, for a norm over `dims` that saved x and weight
/// first. `parameter_shape` lines a weight up with x.
inline Tensors<3> differentiable_norm_gradients(const Context& ctx, const Tensor& grad, Dims dims, Dims parameter_shape,
                                                Centring centring, double eps) {
  const auto centred = [&](const Tensor& x) { return centring == Centring::yes ? x - mean(x, dims, true) : x; };
  const auto as_parameter = [&](const Tensor& x) {
    return reshape(x.sum_to(parameter_shape), parameter_shape.product());
  };
  // The second time takes away the remainder.
  const Tensor deviation = centred(centred(ctx.saved(0)));
  const Tensor scale = rsqrt(mean(deviation * deviation, dims, true) + eps);
  const Tensor standard = deviation * scale;

  Tensors<3> grads;
  if (ctx.needs_grad(0)) {
    const Tensor weighted = ctx.saved(1).defined() ? grad * reshape(ctx.saved(1), parameter_shape) : grad;
    grads[0] = scale * (centred(weighted) - standard * mean(weighted * standard, dims, true));
  }
  if (ctx.needs_grad(1)) grads[1] = as_parameter(grad * standard);
  if (ctx.input_count() > 2 && ctx.needs_grad(2)) grads[2] = as_parameter(grad);
  return grads;
}

}  // namespace backplane::kernels
