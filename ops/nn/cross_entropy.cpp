// The forward has every exponential at hand, so it leaves the finished gradient for an upstream gradient of 1. The
// backward only scales that, and usually not even this.
#include <backplane/function.hpp>
#include <backplane/ops.hpp>
#include <numeric>

#include "kernels/family.hpp"
#include "nn/band.hpp"
#include "nn/buffers.hpp"
#include "nn/loss_reduction.hpp"
#include "nn/parallel_sum.hpp"
#include "nn/softmax.hpp"

namespace backplane::kernels {
namespace {

/// A view of [n, c, ...] as [n, ..., c], or back again.
Tensor with_dim_moved(const Tensor& x, int64_t from, int64_t to) {
  if (x.rank() <= 2) return x;
  const auto moved = [&](Shape items) {
    const int64_t item = items[from];
    items.erase(from);
    items.insert(to, item);
    return items;
  };
  return x.as_strided(moved(x.shape()), moved(x.strides()));
}

int64_t class_dim_of(const Tensor& x) { return x.rank() == 1 ? 0 : 1; }

/// Checks the targets, and counts those that are not ignored.
int64_t count_targets(const Tensor& target, int64_t classes, int64_t ignore_index) {
  int64_t counted = 0;
  for (const int64_t label : std::span(target.data<int64_t>(), target.numel())) {
    if (label == ignore_index) continue;
    require(label >= 0 && label < classes, "target ", label, " is out of range for ", classes, " classes");
    ++counted;
  }
  return counted;
}

template <class T>
struct CrossEntropyRows {
  int64_t classes;
  double smoothing;
  /// The derivative of the result by one row's loss.
  double weight;

  /// One row's loss. `slope` is working memory, and ends as the row's gradient if that is wanted.
  double loss(const T* x, int64_t label, T* slope, bool wants_slope) const {
    const Slab<T> row{0, classes};
    const simd::Pack<T> peak = row.peak(x);
    const double total = first_lane(sum_of_exponentials(row, x, peak, slope));
    const double gap = static_cast<double>(first_lane(peak)) - x[label];
    const double own = std::exchange(slope[label], 0);
    // Where the target dominates, the other classes' share is the whole loss, and a difference would cancel it.
    const double others = 2 * own > total ? sum_of_elements(slope, classes) : total - own;
    const double log_total = gap == 0 ? std::log1p(others) : std::log(total);

    const double spread = smoothing / static_cast<double>(classes);
    if (wants_slope) {
      scale_and_shift<T>(row, slope, weight / total, -weight * spread, slope);
      slope[label] = static_cast<T>(weight * (smoothing - spread - others / total));
    }
    if (smoothing == 0) return log_total + gap;
    const double all_gaps = first_lane(row.sum([&](Spot<T> at) { return peak - at.load(x); }));
    return log_total + (1 - smoothing) * gap + spread * all_gaps;
  }

  /// The same for a pack of turned rows, whose logits lie `pitch` apart and become their gradients.
  HWY_NOINLINE HWY_FLATTEN simd::Pack<T> losses_side_by_side(T* x, int64_t pitch, int64_t count,
                                                             simd::Pack<T> label) const {
    using Pack = simd::Pack<T>;
    const auto each_class = [&](const auto& visit) {
      Pack index = 0;
      for (int64_t c = 0; c < classes; ++c, index += 1)
        visit(x + c * pitch, Pack::load(x + c * pitch, count, 0), index == label);
    };
    Pack peak = -simd::infinity<T>;
    each_class([&](T* /*place*/, Pack logit, auto /*is_target*/) { peak = fast_max(logit, peak); });
    Pack gap = 0;
    Pack all_gaps = 0;
    Pack own = 0;
    Pack others = 0;
    each_class([&](T* place, Pack logit, auto is_target) {
      const Pack term = exp(logit - peak);
      term.store(place);
      gap = where(is_target, peak - logit, gap);
      all_gaps += peak - logit;
      own = where(is_target, term, own);
      others += where(is_target, 0, term);
    });
    const Pack total = own + others;
    const Pack log_total = log1p(where(gap == 0, others, total - 1));

    const double spread = smoothing / static_cast<double>(classes);
    const auto ignored = label < 0;
    const Pack factor = weight / total;
    const Pack of_target = weight * (smoothing - spread - others / total);
    each_class([&](T* place, Pack term, auto is_target) {
      where(ignored, 0, where(is_target, of_target, mul_add(term, factor, -weight * spread))).store(place);
    });
    return where(ignored, 0, log_total + (smoothing == 0 ? gap : (1 - smoothing) * gap + spread * all_gaps));
  }

  /// Up to TurnedRows::most_rows short rows. `slopes` may be null.
  void short_rows(const T* x, std::span<const int64_t> labels, int64_t ignore_index, T* losses, T* slopes) const {
    const int64_t rows = std::ssize(labels);
    TurnedRows<T> turned(x, rows, classes);
    std::ranges::transform(labels, losses,
                           [=](int64_t label) { return static_cast<T>(label == ignore_index ? -1 : label); });
    for_each_pack<T>(rows, [&](int64_t i, int64_t count) {
      const auto label = simd::Pack<T>::load(losses + i, count, 0);
      losses_side_by_side(turned.data() + i, turned.band().stride, count, label).store(losses + i, count);
    });
    if (slopes != nullptr) turned.turn_back(slopes);
  }

  /// The total of the rows' losses. `losses` and `slopes` are filled if they are defined.
  double run(const Tensor& x, const Tensor& target, int64_t ignore_index, const Tensor& losses,
             const Tensor& slopes) const {
    const T* logits = x.data<T>();
    const auto* labels = target.data<int64_t>();
    T* row_losses = mutable_data_or_null<T>(losses);
    T* row_slopes = mutable_data_or_null<T>(slopes);
    const bool wants_slopes = slopes.defined();
    double total = 0;
    const int64_t grain = grain_for(softmax_work * std::min(classes + 16, default_grain));
    const auto add_short_rows = [&](int64_t begin, int64_t end, double* partial) {
      std::array<T, TurnedRows<T>::most_rows> values;
      for (int64_t i = begin; i < end; i += std::ssize(values)) {
        const int64_t rows = std::min(std::ssize(values), end - i);
        short_rows(logits + i * classes, std::span(labels + i, rows), ignore_index, values.data(),
                   wants_slopes ? row_slopes + i * classes : nullptr);
        if (row_losses != nullptr) std::copy_n(values.data(), rows, row_losses + i);
        *partial = std::accumulate(values.data(), values.data() + rows, *partial);
      }
    };
    if (classes > 0 && TurnedRows<T>::pays(target.numel(), classes)) {
      parallel_sum(target.numel(), grain, &total, 1, add_short_rows);
      return total;
    }
    parallel_sum(target.numel(), grain, &total, 1, [&](int64_t begin, int64_t end, double* partial) {
      const Workspace<T> spare({wants_slopes ? 0 : classes});
      for (int64_t i = begin; i < end; ++i) {
        T* slope = wants_slopes ? row_slopes + i * classes : spare.data();
        const bool ignored = labels[i] == ignore_index;
        if (ignored) std::fill_n(slope, classes, 0);
        const double value = ignored ? 0 : loss(logits + i * classes, labels[i], slope, wants_slopes);
        if (row_losses != nullptr) row_losses[i] = static_cast<T>(value);
        *partial += value;
      }
    });
    return total;
  }
};

/// Part of a pack that was just stored is slow to load again, so the factors are spread out and whole packs multiplied.
template <class T, class Factor>
HWY_FLATTEN void scale_short_rows(const T* from, Factor factor_of, int64_t begin, int64_t end, int64_t length, T* to) {
  using Pack = simd::Pack<T>;
  constexpr int64_t together = TurnedRows<T>::most_rows;
  std::array<T, together * TurnedRows<T>::longest + Pack::lanes> factors;
  for (int64_t first = begin; first < end; first += together) {
    const int64_t rows = std::min(together, end - first);
    for (int64_t row = 0; row < rows; ++row) {
      const Pack factor = factor_of(first + row);
      for (int64_t i = 0; i < length; i += Pack::lanes) factor.store(&factors[row * length + i]);
    }
    Slab<T>{first * length, rows * length}.each(
        [&](Spot<T> at) { at.store(to, mul_add(at.load(from), at.in_segment().load(factors.data()), Pack(0))); });
  }
}

/// Each row of `slopes` times its upstream gradient, which may be one for all. Ignored rows stay zero.
template <class T>
void scale_counted_rows(const Tensor& slopes, const Tensor& grad, const Tensor& target, int64_t ignore_index,
                        const Tensor& out) {
  const int64_t classes = slopes.size(-1);
  const int64_t step = grad.rank() == 0 ? 0 : 1;
  const T* from = slopes.data<T>();
  const T* factors = grad.data<T>();
  const auto* labels = target.data<int64_t>();
  T* to = out.mutable_data<T>();
  if (step == 0 && std::isfinite(*factors)) {
    if (*factors == 1 && to == from) return;
    return parallel_for(slopes.numel(), default_grain, [&](int64_t begin, int64_t end) {
      scale_and_shift<T>({begin, end - begin}, from, *factors, 0, to);
    });
  }
  const auto factor_of = [=](int64_t row) { return labels[row] == ignore_index ? 1 : factors[row * step]; };
  parallel_for(target.numel(), grain_for(classes), [&](int64_t begin, int64_t end) {
    if (classes <= TurnedRows<T>::longest) return scale_short_rows(from, factor_of, begin, end, classes, to);
    for (int64_t i = begin; i < end; ++i) scale_and_shift<T>({i * classes, classes}, from, factor_of(i), 0, to);
  });
}

struct CrossEntropy : Function<CrossEntropy> {
  static constexpr auto signature =
      "cross_entropy(Tensor x, Tensor<int64> target, str reduction='mean', int ignore_index=-100, "
      "float label_smoothing=0) -> Tensor";
  static constexpr auto description =
      "-log_softmax of logits [n, c] at the classes [n]; also [c] with one class, or [n, c, ...] with [n, ...]";

  static Tensor forward(Context& ctx, const Tensor& x, const Tensor& target, std::string_view reduction_name,
                        int64_t ignore_index, double smoothing) {
    const LossReduction reduction = loss_reduction_named(reduction_name);
    require(smoothing >= 0 && smoothing <= 1, "label_smoothing must be from 0 to 1, but is ", smoothing);
    require(x.rank() >= 1, "x must have a dim of classes, but has rank 0");
    Shape expected = x.shape();
    expected.erase(class_dim_of(x));
    require(target.shape() == expected, "target must be ", expected, " since x is ", x.shape(), ", but is ",
            target.shape());

    const int64_t classes = x.size(class_dim_of(x));
    const int64_t counted = count_targets(target, classes, ignore_index);
    const Tensor rows = with_dim_moved(x, 1, x.rank() - 1).contiguous();
    const Tensor slopes = ctx.needs_grad(0) ? empty_like(rows) : Tensor();
    Tensor losses = reduction == LossReduction::none ? empty(target.shape(), x.dtype()) : Tensor();
    const double total = dispatch_floating(x.dtype(), [&]<class T> {
      const CrossEntropyRows<T> kernel{classes, smoothing, loss_term_weight(reduction, counted)};
      return kernel.run(rows, target, ignore_index, losses, slopes);
    });
    ctx.save(x, target, slopes);
    if (losses.defined()) return losses;
    return scalar(reduced_loss(reduction, total, counted), x.dtype());
  }

  static Tensor backward(const Context& ctx, const Tensor& grad, std::string_view /*reduction*/, int64_t ignore_index,
                         double /*smoothing*/) {
    const Tensor& slopes = ctx.saved(2);
    const Tensor out = ctx.recycle_or_empty(slopes);
    dispatch_floating(out.dtype(),
                      [&]<class T> { scale_counted_rows<T>(slopes, grad, ctx.saved(1), ignore_index, out); });
    return with_dim_moved(out, out.rank() - 1, 1);
  }

  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, std::string_view reduction,
                                        int64_t ignore_index, double smoothing) {
    const Tensor& x = ctx.saved(0);
    const int64_t dim = class_dim_of(x);
    const int64_t classes = x.size(dim);
    const Tensor target = unsqueeze(ctx.saved(1), dim);
    const Tensor ignored = target == ignore_index;
    Shape along_classes = Shape::filled(x.rank(), 1);
    along_classes[dim] = classes;
    const Tensor is_target = reshape(arange(classes), along_classes) == target;

    // An ignored row may hold anything, so it is cleared before the softmax.
    const Tensor shares = softmax(masked_fill(x, ignored, 0), dim);
    const Tensor others = masked_fill(shares, is_target, 0);
    const double spread = smoothing / static_cast<double>(classes);
    const Tensor slopes = where(is_target, smoothing - sum(others, dim, true), others) - spread;
    const double weight =
        loss_term_weight(loss_reduction_named(reduction), count_targets(ctx.saved(1), classes, ignore_index));
    return slopes * masked_fill(unsqueeze(grad.broadcast_to(ctx.input_shape(1)), dim) * weight, ignored, 0);
  }
};

const Registered<CrossEntropy> classification_loss;

}  // namespace
}  // namespace backplane::kernels
