// Variance and standard deviation, in two passes: the mean, then the squared distances from it.
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "kernels/map.hpp"
#include "kernels/transposed_copy.hpp"
#include "reduce/fold.hpp"

namespace backplane::kernels {
namespace {

struct DeviationRule : SumRule {
  static Wide term(Wide x, Wide centre, double /*parameter*/) { return x - centre; }
};

struct SquaredDeviationRule : SumRule {
  static Wide term(Wide x, Wide centre, double /*parameter*/) { return (x - centre) * (x - centre); }
};

/// In float64, with dims kept. Measuring from each first element makes it exact for equal ones, whose spread is then 0.
Tensor precise_mean(const Tensor& x, const Reduction& reduction) {
  const Reduction kept = reduction.keeping_dims();
  if (x.numel() == 0) return zeros(kept.result_shape(), float64);
  const Tensor firsts = x.as_strided(kept.result_shape(), x.strides()).to(float64).contiguous();
  Tensor centre = fold_floats<DeviationRule>(
      x, kept, {.dtype = float64, .divisor = static_cast<double>(kept.count()), .anchors = firsts});
  centre.add_from(firsts);
  return centre;
}

/// Dense rows so short that a fold's passes would cost more than their elements. They are turned into columns once.
class ShortRows {
 public:
  static bool suit(const Tensor& x, const Reduction& reduction) {
    if (!x.is_contiguous() || reduction.count() > longest || x.numel() < longest * longest) return false;
    int64_t dim = 0;
    while (dim < x.rank() && !reduction.reduces(dim)) ++dim;
    return x.shape().from(dim).product() == reduction.count();
  }

  ShortRows(const Tensor& x, const Reduction& reduction) : x_(x), length_(reduction.count()) {}

  /// Fills two dense float64 tensors: precise_mean, and the squared deviations' sum over `degrees`.
  template <class T>
  void measure(double degrees, const Tensor& centre, const Tensor& variance) const {
    auto* const centres = centre.mutable_data<double>();
    auto* const variances = variance.mutable_data<double>();
    for_each_block<T>([=, length = length_](T* columns, int64_t first, int64_t rows) {
      for (int64_t i = 0; i < rows; i += Wide::lanes) {
        const auto element = [&](int64_t j) { return load_wide(columns + j * together + i); };
        const Wide anchor = element(0);
        Wide sum = 0;
        for (int64_t j = 0; j < length; ++j) sum += DeviationRule::term(element(j), anchor, 0);
        const Wide middle = sum / length + anchor;
        Wide squares = 0;
        for (int64_t j = 0; j < length; ++j) squares += SquaredDeviationRule::term(element(j), middle, 0);
        middle.store(centres + first + i, rows - i);
        (squares / degrees).store(variances + first + i, rows - i);
      }
    });
  }

  /// out = (x - centre) factor, all dense.
  template <class T>
  void scale_deviations(const Tensor& centre, const Tensor& factor, const Tensor& out) const {
    const auto* const centres = centre.data<double>();
    const T* const factors = factor.data<T>();
    T* const results = out.mutable_data<T>();
    for_each_block<T>([=, length = length_](T* columns, int64_t first, int64_t rows) {
      for (int64_t j = 0; j < length; ++j) {
        T* const column = columns + j * together;
#pragma omp simd
        for (int64_t i = 0; i < rows; ++i) {
          column[i] = static_cast<T>(column[i] - centres[first + i]) * factors[first + i];
        }
      }
      copy_transposed(results + first * length, length, columns, together, length, rows);
    });
  }

 private:
  static constexpr int64_t longest = 32;
  static constexpr int64_t together = 128;

  /// Calls visit(columns, first row, rows) on the host's threads. The columns can be read in whole packs.
  template <class T, class Visit>
  void for_each_block(const Visit& visit) const {
    const T* const elements = x_.data<T>();
    parallel_for(x_.numel() / length_, grain_for(length_), [&](int64_t begin, int64_t end) {
      alignas(64) std::array<T, longest * together> columns;
      std::fill_n(columns.data(), length_ * together, 0);
      for (int64_t first = begin; first < end; first += together) {
        const int64_t rows = std::min(together, end - first);
        copy_transposed(columns.data(), together, elements + first * length_, length_, rows, length_);
        visit(columns.data(), first, rows);
      }
    });
  }

  const Tensor& x_;
  int64_t length_;
};

/// precise_mean, and the variance in float64.
Tensors<2> centre_and_variance(const Tensor& x, const Reduction& reduction, double degrees) {
  if (ShortRows::suit(x, reduction)) {
    Tensors<2> both{empty(reduction.keeping_dims().result_shape(), float64), empty(reduction.result_shape(), float64)};
    dispatch_floating(x.dtype(), [&]<class T> { ShortRows(x, reduction).measure<T>(degrees, both[0], both[1]); });
    return both;
  }
  const Tensor centre = precise_mean(x, reduction);
  return {centre,
          fold_floats<SquaredDeviationRule>(x, reduction, {.dtype = float64, .divisor = degrees, .anchors = centre})};
}

double degrees_of_freedom(const Reduction& reduction, int64_t correction) {
  // No elements have no mean, whatever the correction.
  if (reduction.count() == 0) return 0;
  return std::max(static_cast<double>(reduction.count()) - static_cast<double>(correction), 0.0);
}

constexpr auto scaled_deviation = [](auto x, auto centre, auto rest_of_centre, auto factor) {
  return (x - centre - rest_of_centre) * factor;
};

/// `Op` has `from_variance(variance)`, and `factor(grad, result, degrees)`, which times x - mean is the gradient.
template <class Op>
struct Spread : Function<Op> {
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& ctx, const Tensor& x, OptionalDims dim, int64_t correction, bool keepdim) {
    const Reduction reduction(x.shape(), dim, keepdim);
    auto [centre, variance] = centre_and_variance(x, reduction, degrees_of_freedom(reduction, correction));
    Tensor result = Op::from_variance(std::move(variance)).to(x.dtype());
    ctx.save(x, result);
    ctx.save_constant(centre);
    return result;
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, OptionalDims dim, int64_t correction, bool keepdim) {
    const Tensor& x = ctx.saved(0);
    if (const Reduction reduction(x.shape(), dim, keepdim); ShortRows::suit(x, reduction)) {
      const Tensor factor = kept_factor(ctx, grad, dim, correction, keepdim).contiguous();
      Tensor out = ctx.recycle_or_empty(x);
      dispatch_floating(x.dtype(),
                        [&]<class T> { ShortRows(x, reduction).scale_deviations<T>(ctx.saved(2), factor, out); });
      return out;
    }
    // A mean rounded to float32 would be too coarse where it is large against the spread.
    const Tensor centre = ctx.saved(2).to(grad.dtype());
    return map_gradient(ctx, 0, Recycle::yes, scaled_deviation, x, centre, (ctx.saved(2) - centre).to(grad.dtype()),
                        kept_factor(ctx, grad, dim, correction, keepdim));
  }
  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, OptionalDims dim, int64_t correction,
                                        bool keepdim) {
    // Any constant may be taken off first, and this one leaves little to cancel.
    const Tensor shifted = ctx.saved(0) - ctx.saved(2).to(grad.dtype());
    return (shifted - mean(shifted, dim, true)) * kept_factor(ctx, grad, dim, correction, keepdim);
  }

 private:
  static Tensor kept_factor(const Context& ctx, const Tensor& grad, OptionalDims dim, int64_t correction,
                            bool keepdim) {
    const Reduction reduction(ctx.input_shape(0), dim, keepdim);
    return reduction.with_kept_dims(Op::factor(grad, ctx.saved(1), degrees_of_freedom(reduction, correction)));
  }
};

struct Var : Spread<Var> {
  static constexpr auto signature = "var(Tensor x, int[]? dim=None, int correction=0, bool keepdim=False) -> Tensor";
  static constexpr auto description =
      "The variance over dim: the squared deviations' sum over their count - correction";

  static Tensor from_variance(Tensor variance) { return variance; }
  static Tensor factor(const Tensor& grad, const Tensor& /*variance*/, double degrees) { return grad * (2 / degrees); }
};

struct Std : Spread<Std> {
  static constexpr auto signature = "std(Tensor x, int[]? dim=None, int correction=0, bool keepdim=False) -> Tensor";
  static constexpr auto description = "The square root of var; its gradient is 0 where it is 0";

  static Tensor from_variance(Tensor variance) { return sqrt(std::move(variance)); }
  static Tensor factor(const Tensor& grad, const Tensor& deviation, double degrees) {
    const Tensor flat = deviation == 0;
    return where(flat, 0, grad / degrees / where(flat, 1, deviation));
  }
};

const Registered<Var, Std> spreads;

}  // namespace
}  // namespace backplane::kernels
