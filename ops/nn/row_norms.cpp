// The norms over the last dim. rms_norm is layer_norm without the centring and the bias.
#include "kernels/family.hpp"
#include "nn/band.hpp"
#include "nn/buffers.hpp"
#include "nn/moments.hpp"
#include "nn/parallel_sum.hpp"

namespace backplane::kernels {
namespace {

template <class T>
struct RowNorm {
  using Pack = simd::Pack<T>;

  int64_t rows;
  int64_t width;
  const T* x;
  const T* weight;
  Centring centring;
  double eps;

  /// For an x that has elements.
  RowNorm(const Tensor& input, const Tensor& scales, Centring centre, double epsilon)
      : rows(input.numel() / input.size(-1)),
        width(input.size(-1)),
        x(input.data<T>()),
        weight(data_or_null<T>(scales)),
        centring(centre),
        eps(epsilon) {}

  int64_t grain() const { return grain_for(norm_work * width + 64); }
  bool turns_rows() const { return TurnedRows<T>::pays(rows, width); }
  Slab<T> row(int64_t index) const { return {index * width, width}; }

  template <class Lines>
  HWY_INLINE Pack weighted(const Lines& lines, Spot<T> at, Pack values) const {
    return weight != nullptr ? values * parameter(lines, at, weight) : values;
  }

  // One row lies along the lanes of a Slab, and each lane of a Strip is a row.
  static HWY_INLINE Pack parameter(const Slab<T>& /*row*/, Spot<T> at, const T* array) {
    return at.in_segment().load(array);
  }
  static HWY_INLINE Pack parameter(const Strip<T>& /*rows*/, Spot<T> at, const T* array) { return array[at.column]; }

  /// The place in working memory that has room for each column: one element, or a pack.
  static HWY_INLINE Spot<T> slot(const Slab<T>& /*row*/, Spot<T> at) { return at.in_segment(); }
  static HWY_INLINE Spot<T> slot(const Strip<T>& /*rows*/, Spot<T> at) {
    return {at.column * Pack::lanes, at.column, Pack::lanes};
  }
};

/// `index` is that of the first of the rows.
template <class T, class Lines>
HWY_INLINE void normalise_rows(const RowNorm<T> norm, const Lines lines, int64_t index, const T* bias, T* y, T* kept) {
  using Pack = simd::Pack<T>;
  const Moments<T> moments = Moments<T>::of(lines, norm.x, norm.centring);
  if (kept != nullptr) Moments<T>::store(lines, moments, kept + index, norm.rows);
  const Pack scale = moments.inverse_deviation(norm.eps);
  lines.each([&](Spot<T> at) {
    const Pack value = norm.weighted(lines, at, moments.centred(at.load(norm.x)) * scale);
    at.store(y, bias != nullptr ? value + norm.parameter(lines, at, bias) : value);
  });
}

template <class T>
HWY_FLATTEN void normalise_range(const RowNorm<T> norm, int64_t begin, int64_t end, const T* bias, T* y, T* kept) {
  if (!norm.turns_rows()) {
    for (int64_t row = begin; row < end; ++row) normalise_rows(norm, norm.row(row), row, bias, y, kept);
    return;
  }
  for (int64_t row = begin; row < end; row += TurnedRows<T>::most_rows) {
    TurnedRows<T> x(norm.x + row * norm.width, std::min(TurnedRows<T>::most_rows, end - row), norm.width);
    RowNorm<T> turned = norm;
    turned.x = x.data();
    x.for_each_strip([&](Strip<T> strip) { normalise_rows(turned, strip, row + strip.first, bias, x.data(), kept); });
    x.turn_back(y + row * norm.width);
  }
}

template <class T>
struct RowNormGradients {
  const T* upstream;
  const T* moments;
  /// May be null, or the upstream gradient's memory.
  T* x;
  bool adds_to_x;
};

/// Arrays with a slot for each column.
template <class T>
struct ColumnSlots {
  T* weighted;
  /// Both null, or they collect the gradients of the weight and the bias.
  T* of_weight;
  T* of_bias;
};

template <class T, class Lines>
HWY_INLINE void differentiate_rows(const RowNorm<T> norm, const RowNormGradients<T> grads, const Lines lines,
                                   int64_t index, const ColumnSlots<T> slots) {
  using Pack = simd::Pack<T>;
  const Moments<T> moments = Moments<T>::load(lines, grads.moments + index, norm.rows);
  const Pack scale = moments.inverse_deviation(norm.eps);
  PackSum<T> along_ones;
  PackSum<T> along_x;
  lines.each([&](Spot<T> at) {
    const Spot<T> column = norm.slot(lines, at);
    const Pack g = at.load(grads.upstream);
    const Pack standard = at.masked(moments.centred(at.load(norm.x)) * scale);
    const Pack weighted_g = norm.weighted(lines, at, g);
    column.store(slots.weighted, weighted_g);
    along_ones.add(weighted_g);
    along_x.add(weighted_g * standard);
    if (slots.of_weight == nullptr) return;
    column.store(slots.of_weight, mul_add(g, standard, column.load(slots.of_weight)));
    column.store(slots.of_bias, g + column.load(slots.of_bias));
  });
  if (grads.x == nullptr) return;

  const Pack offset = norm.centring == Centring::yes ? lines.total(along_ones) / norm.width : 0;
  const Pack slope = lines.total(along_x) / norm.width * scale;
  lines.each([&](Spot<T> at) {
    const Pack weighted_g = norm.slot(lines, at).load(slots.weighted);
    const Pack value = ((weighted_g - offset) - moments.centred(at.load(norm.x)) * slope) * scale;
    at.store(grads.x, grads.adds_to_x ? value + at.load(grads.x) : value);
  });
}

/// `sums` is null, or collects the weight's gradient followed by the bias's.
template <class T>
HWY_FLATTEN void differentiate_long_rows(const RowNorm<T> norm, const RowNormGradients<T> grads, int64_t begin,
                                         int64_t end, T* sums) {
  const Workspace<T> weighted({norm.width});
  const ColumnSlots<T> slots{weighted.data(), sums, sums != nullptr ? sums + norm.width : nullptr};
  for (int64_t row = begin; row < end; ++row) differentiate_rows(norm, grads, norm.row(row), row, slots);
}

template <class T>
HWY_FLATTEN void differentiate_short_rows(const RowNorm<T> norm, const RowNormGradients<T> grads, int64_t begin,
                                          int64_t end, T* sums) {
  using Pack = simd::Pack<T>;
  alignas(64) std::array<T, 3 * TurnedRows<T>::longest * Pack::lanes> memory;
  const int64_t size = norm.width * Pack::lanes;
  std::fill_n(memory.data(), 2 * size, 0);
  const ColumnSlots<T> slots{&memory[2 * size], sums != nullptr ? memory.data() : nullptr, &memory[size]};
  for (int64_t row = begin; row < end; row += TurnedRows<T>::most_rows) {
    const auto turn = [&](const T* array) {
      return TurnedRows<T>(array + row * norm.width, std::min(TurnedRows<T>::most_rows, end - row), norm.width);
    };
    TurnedRows<T> x = turn(norm.x);
    TurnedRows<T> upstream = turn(grads.upstream);
    const auto run = [&](TurnedRows<T>& of_x) {
      RowNorm<T> turned = norm;
      turned.x = x.data();
      const RowNormGradients<T> turned_grads{upstream.data(), grads.moments, grads.x != nullptr ? of_x.data() : nullptr,
                                             grads.adds_to_x};
      x.for_each_strip(
          [&](Strip<T> strip) { differentiate_rows(turned, turned_grads, strip, row + strip.first, slots); });
      if (grads.x != nullptr) of_x.turn_back(grads.x + row * norm.width);
    };
    if (grads.adds_to_x) {
      TurnedRows<T> so_far = turn(grads.x);
      run(so_far);
    } else {
      run(upstream);
    }
  }
  for (int64_t i = 0; sums != nullptr && i < 2 * norm.width; ++i) {
    sums[i] += sum_of_lanes(Pack::load(&memory[i * Pack::lanes]));
  }
}

Tensor row_norm_forward(Context& ctx, const Tensor& x, const Tensor& weight, const Tensor& bias, Centring centring,
                        double eps) {
  require(x.rank() >= 1, "x must have a last dim to normalise, but has rank 0");
  require_one_for_each("column of x", x.size(-1), "weight", weight);
  require_one_for_each("column of x", x.size(-1), "bias", bias);
  ctx.save(x, weight);
  Tensor y = ctx.recycle_or_empty(x);
  if (x.numel() == 0) return y;
  dispatch_floating(x.dtype(), [&]<class T> {
    const RowNorm<T> norm(x, weight, centring, eps);
    const Tensor moments = ctx.needs_any_grad() ? empty({Moments<T>::arrays, norm.rows}, x.dtype()) : Tensor();
    const T* offsets = data_or_null<T>(bias);
    T* results = y.mutable_data<T>();
    T* kept = mutable_data_or_null<T>(moments);
    parallel_for(norm.rows, norm.grain(),
                 [&](int64_t begin, int64_t end) { normalise_range(norm, begin, end, offsets, results, kept); });
    ctx.save(moments);
  });
  return y;
}

Tensors<3> row_norm_backward(const Context& ctx, const Tensor& grad, Centring centring, double eps) {
  if (grad.numel() == 0) return zero_gradients<3>(ctx);
  Tensors<3> grads{ctx.take_partial_gradient(0), empty_gradient(ctx, 1)};
  if (ctx.input_count() > 2) grads[2] = empty_gradient(ctx, 2);
  const bool adds_to_x = grads[0].defined();
  if (ctx.needs_grad(0) && !adds_to_x) grads[0] = ctx.recycle_or_empty(grad);

  dispatch_floating(grad.dtype(), [&]<class T> {
    const RowNorm<T> norm(ctx.saved(0), ctx.saved(1), centring, eps);
    const RowNormGradients<T> of{grad.data<T>(), ctx.saved(2).data<T>(), mutable_data_or_null<T>(grads[0]), adds_to_x};
    const int64_t sum_count = grads[1].defined() || grads[2].defined() ? 2 * norm.width : 0;
    const Workspace<T> sums({sum_count});
    parallel_sum(norm.rows, norm.grain(), sums.data(), sum_count, [&](int64_t begin, int64_t end, T* partial) {
      const auto differentiate = norm.turns_rows() ? differentiate_short_rows<T> : differentiate_long_rows<T>;
      differentiate(norm, of, begin, end, sum_count > 0 ? partial : nullptr);
    });
    if (grads[1].defined()) std::copy_n(sums.data(), norm.width, grads[1].mutable_data<T>());
    if (grads[2].defined()) std::copy_n(sums.data() + norm.width, norm.width, grads[2].mutable_data<T>());
  });
  return grads;
}

struct LayerNorm : Function<LayerNorm> {
  static constexpr auto signature =
      "layer_norm(Tensor x, Tensor? weight=None, Tensor? bias=None, float eps=1e-5) -> Tensor";
  static constexpr auto description = "(x - mean) / sqrt(var + eps) over the last dim, times weight, plus bias";

  static Tensor forward(Context& ctx, const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
    return row_norm_forward(ctx, x, weight, bias, Centring::yes, eps);
  }
  static Tensors<3> backward(const Context& ctx, const Tensor& grad, double eps) {
    return row_norm_backward(ctx, grad, Centring::yes, eps);
  }
  static Tensors<3> differentiable_backward(const Context& ctx, const Tensor& grad, double eps) {
    return differentiable_norm_gradients(ctx, grad, {-1}, {grad.size(-1)}, Centring::yes, eps);
  }
};

struct RmsNorm : Function<RmsNorm> {
  static constexpr auto signature = "rms_norm(Tensor x, Tensor? weight=None, float eps=1e-6) -> Tensor";
  static constexpr auto description = "x / sqrt(mean(x * x) + eps) over the last dim, times weight";

  static Tensor forward(Context& ctx, const Tensor& x, const Tensor& weight, double eps) {
    return row_norm_forward(ctx, x, weight, Tensor(), Centring::no, eps);
  }
  static Tensors<2> backward(const Context& ctx, const Tensor& grad, double eps) {
    return without_bias(row_norm_backward(ctx, grad, Centring::no, eps));
  }
  static Tensors<2> differentiable_backward(const Context& ctx, const Tensor& grad, double eps) {
    return without_bias(differentiable_norm_gradients(ctx, grad, {-1}, {grad.size(-1)}, Centring::no, eps));
  }
  static Tensors<2> without_bias(Tensors<3> grads) { return {std::move(grads[0]), std::move(grads[1])}; }
};

const Registered<LayerNorm, RmsNorm> row_norms;

}  // namespace
}  // namespace backplane::kernels
