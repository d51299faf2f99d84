// The norms over the last dim. rms_norm is layer_norm without the centring and the bias.
#include "kernels/family.hpp"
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
  HWY_INLINE Pack weighted(Spot<T> at, Pack values) const {
    return weight != nullptr ? values * at.in_segment().load(weight) : values;
  }
};

template <class T>
HWY_FLATTEN void normalise_row(const RowNorm<T> norm, int64_t index, const T* bias, T* y, T* kept) {
  using Pack = simd::Pack<T>;
  const Slab<T> row{index * norm.width, norm.width};
  const Moments<T> moments = Moments<T>::of(row, norm.x, norm.centring);
  if (kept != nullptr) Moments<T>::store(row, moments, kept + index, norm.rows);
  const Pack scale = moments.inverse_deviation(norm.eps);
  row.each([&](Spot<T> at) {
    const Pack value = norm.weighted(at, moments.centred(at.load(norm.x)) * scale);
    at.store(y, bias != nullptr ? value + at.in_segment().load(bias) : value);
  });
}

template <class T>
struct RowNormGradients {
  const T* upstream;
  const T* moments;
  /// May be null, or the upstream gradient's memory.
  T* x;
  bool adds_to_x;
};

/// `sums` is null, or collects the weight's gradient followed by the bias's. `weighted` is a row of working memory.
template <class T>
HWY_FLATTEN void differentiate_row(const RowNorm<T> norm, const RowNormGradients<T> grads, int64_t index, T* sums,
                                   T* weighted) {
  using Pack = simd::Pack<T>;
  const Slab<T> row{index * norm.width, norm.width};
  const Moments<T> moments = Moments<T>::load(row, grads.moments + index, norm.rows);
  const Pack scale = moments.inverse_deviation(norm.eps);
  PackSum<T> along_ones;
  PackSum<T> along_x;
  row.each([&](Spot<T> at) {
    const Spot<T> column = at.in_segment();
    const Pack g = at.load(grads.upstream);
    const Pack standard = at.masked(moments.centred(at.load(norm.x)) * scale);
    const Pack weighted_g = norm.weighted(at, g);
    column.store(weighted, weighted_g);
    along_ones.add(weighted_g);
    along_x.add(weighted_g * standard);
    if (sums == nullptr) return;
    column.store(sums, mul_add(g, standard, column.load(sums)));
    column.store(sums + norm.width, g + column.load(sums + norm.width));
  });
  if (grads.x == nullptr) return;

  const Pack offset = norm.centring == Centring::yes ? row.total(along_ones) / norm.width : 0;
  const Pack slope = row.total(along_x) / norm.width * scale;
  row.each([&](Spot<T> at) {
    const Pack value = ((at.in_segment().load(weighted) - offset) - moments.centred(at.load(norm.x)) * slope) * scale;
    at.store(grads.x, grads.adds_to_x ? value + at.load(grads.x) : value);
  });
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
    parallel_for(norm.rows, norm.grain(), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) normalise_row(norm, row, offsets, results, kept);
    });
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
      const Workspace<T> weighted({norm.width});
      for (int64_t row = begin; row < end; ++row) {
        differentiate_row(norm, of, row, sum_count > 0 ? partial : nullptr, weighted.data());
      }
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
