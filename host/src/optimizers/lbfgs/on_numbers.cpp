// L-BFGS on a function of plain numbers that brings its own gradient.
#include <backplane/function.hpp>
#include <backplane/lbfgs.hpp>
#include <backplane/ops.hpp>
#include <backplane/span.hpp>

namespace backplane::detail {
namespace {

struct KnownGradient : Function<KnownGradient> {
  static constexpr auto signature = "scalar_function(Tensor x, Tensor gradient, float value) -> Tensor";

  static Tensor forward(Context& ctx, const Tensor& /*x*/, const Tensor& gradient, double value) {
    ctx.save(gradient);
    return scalar(value);
  }
  static Tensors<2> backward(const Context& ctx, const Tensor& grad) { return {grad * ctx.saved(0), Tensor()}; }
};

}  // namespace

LbfgsReport lbfgs_on_numbers(const std::function<double(std::span<const double>, std::span<double>)>& function,
                             std::span<double> point, const LbfgsOptions& options) {
  const Tensor x = wrap(point).clone().requires_grad(true);
  // The function runs outside any operator, so that its exceptions reach the caller as they are.
  const auto loss = [&] {
    const Tensor gradient = empty_like(x);
    const double value = function(as_span<const double>(x), as_span<double>(gradient));
    return KnownGradient::apply(x, gradient, value);
  };
  const LbfgsReport report = lbfgs_in_place(loss, {x}, options);
  std::ranges::copy(as_span<const double>(x), point.begin());
  return report;
}

}  // namespace backplane::detail
