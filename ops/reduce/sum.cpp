// Totals. Their gradient is one value for each result, and stays a broadcast view of those.
#include <backplane/ops/arithmetic.hpp>

#include "kernels/family.hpp"
#include "reduce/fold.hpp"

namespace backplane::kernels {
namespace {

struct Sum : Function<Sum> {
  static constexpr auto signature = "sum(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";
  static constexpr auto description = "The sum over dim; bools count as int64";
  static constexpr Traits traits{.dtypes = all_dtypes, .strided = true};

  static Tensor forward(Context& /*ctx*/, const Tensor& x, OptionalDims dim, bool keepdim) {
    return fold<SumRule>(x, {x.shape(), dim, keepdim}, {.dtype = std::max(x.dtype(), int64)});
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, OptionalDims dim, bool keepdim) {
    return Reduction(ctx.input_shape(0), dim, keepdim).with_kept_dims(grad).broadcast_to(ctx.input_shape(0));
  }
};

struct Mean : Function<Mean> {
  static constexpr auto signature = "mean(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";
  static constexpr auto description = "The average over dim; NaN over no elements";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& /*ctx*/, const Tensor& x, OptionalDims dim, bool keepdim) {
    const Reduction reduction(x.shape(), dim, keepdim);
    return fold_floats<SumRule>(x, reduction, {.divisor = static_cast<double>(reduction.count())});
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, OptionalDims dim, bool keepdim) {
    const Reduction reduction(ctx.input_shape(0), dim, keepdim);
    if (reduction.count() == 0) return {};
    return (reduction.with_kept_dims(grad) / reduction.count()).broadcast_to(ctx.input_shape(0));
  }
};

const Registered<Sum, Mean> sums;

}  // namespace
}  // namespace backplane::kernels
