// Variance and standard deviation, in two passes: the mean, then the squared distances from it.
#include <backplane/ops.hpp>

#include "kernels/family.hpp"
#include "kernels/map.hpp"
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
    const Tensor centre = precise_mean(x, reduction);
    const FoldOptions options{
        .dtype = float64, .divisor = degrees_of_freedom(reduction, correction), .anchors = centre};
    Tensor result = Op::from_variance(fold_floats<SquaredDeviationRule>(x, reduction, options)).to(x.dtype());
    ctx.save(x, result);
    ctx.save_constant(centre);
    return result;
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, OptionalDims dim, int64_t correction, bool keepdim) {
    // A mean rounded to float32 would be too coarse where it is large against the spread.
    const Tensor centre = ctx.saved(2).to(grad.dtype());
    return map_gradient(ctx, 0, Recycle::yes, scaled_deviation, ctx.saved(0), centre,
                        (ctx.saved(2) - centre).to(grad.dtype()), kept_factor(ctx, grad, dim, correction, keepdim));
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
