// The largest and smallest elements. NaN beats every number.
#include "kernels/family.hpp"
#include "kernels/map.hpp"
#include "reduce/fold.hpp"
#include "reduce/ties.hpp"

namespace backplane::kernels {
namespace {

struct CountTiesRule : SumRule {
  static Wide term(Wide x, Wide extreme, double /*parameter*/) {
    return where((x == extreme) | isnan(x), Wide(1), Wide(0));
  }
};

constexpr auto if_tied = [](auto x, auto extreme, auto share) { return where((x == extreme) | isnan(x), share, 0); };

template <class Op, bool Largest>
struct Extreme : Function<Op> {
  static constexpr Traits traits{.dtypes = all_dtypes, .strided = true};

  static Tensor forward(Context& ctx, const Tensor& x, OptionalDims dim, bool keepdim) {
    const Reduction reduction(x.shape(), dim, keepdim);
    reduction.require_elements();
    Tensor extreme = fold<ExtremeRule<Largest>>(x, reduction);
    ctx.save(x, extreme);
    return extreme;
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, OptionalDims dim, bool keepdim) {
    const Tensor& x = ctx.saved(0);
    const Tensor& extreme = ctx.saved(1);
    const Reduction reduction(x.shape(), dim, keepdim);
    const Tensor shares = grad / fold_floats<CountTiesRule>(x, reduction, {.anchors = extreme.to(float64)});
    return map_gradient(ctx, 0, Recycle::yes, if_tied, x, reduction.with_kept_dims(extreme),
                        reduction.with_kept_dims(shares));
  }
  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, OptionalDims dim, bool keepdim) {
    return share_among_ties(grad, ctx.saved(0), ctx.saved(1), dim, keepdim);
  }
};

struct Amax : Extreme<Amax, true> {
  static constexpr auto signature = "amax(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";
  static constexpr auto description = "The largest element over dim; ties share the gradient evenly";
};

struct Amin : Extreme<Amin, false> {
  static constexpr auto signature = "amin(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";
  static constexpr auto description = "The smallest element over dim; ties share the gradient evenly";
};

const Registered<Amax, Amin> largest_and_smallest;

}  // namespace
}  // namespace backplane::kernels
