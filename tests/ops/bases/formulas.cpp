// Operators on the public bases, with each combination of members that the standard operators do not have.
#include <backplane/kernels.hpp>
#include <backplane/plugin.hpp>
namespace bp = backplane;

namespace {

constexpr bp::Traits with_integers{.dtypes = bp::numeric_dtypes, .strided = true};

struct Blend : bp::Binary<Blend, double> {
  static constexpr auto signature = "blend(Tensor a, Tensor b, float weight=0.25) -> Tensor";

  static void check(double weight) { bp::require(weight >= 0, "weight must not be negative, but is ", weight); }
  static auto value(auto a, auto b, double weight) { return a * b + weight * b * b; }
  static auto gradient_a(auto g, auto /*a*/, auto b, double /*weight*/) { return g * b; }
  static auto gradient_b(auto g, auto a, auto b, double weight) { return g * (a + 2 * weight * b); }
};

/// Its gradient calls every function that the manual lists for both packs and tensors. It is not the derivative.
struct EveryFunction : bp::Unary<EveryFunction> {
  static constexpr auto signature = "every_function(Tensor x) -> Tensor";

  static auto value(auto x) { return x; }
  static auto gradient(auto g, auto x) {
    const auto piecewise = abs(-x) + sign(x) + floor(x) + ceil(x) + round(x) + clamp(x, 0.3, 0.6) + maximum(x, 0.4) +
                           minimum(x, 1 - x) + where(((x > 0.5) & isfinite(x)) | isnan(x) | !(x != 0.25), x, 2);
    const auto powers = sqrt(x) + rsqrt(x) + pow(x, 2.7) + pow(x, x) + hypot(x, 2);
    const auto exponentials = exp(x) + expm1(x) + log(x) + log1p(x) + log2(x) + log10(x) + sigmoid(x) + softplus(x);
    const auto angles = sin(x) + cos(x) + tan(x) + asin(x) + acos(x) + atan(x) + atan2(x, 2);
    const auto hyperbolic = sinh(x) + cosh(x) + tanh(x) + asinh(x) + acosh(1 + x) + atanh(x);
    return g * (piecewise + powers + exponentials + angles + hyperbolic + erf(x) + 2 * erfc(x));
  }
};

struct SumOfSquares : bp::Reduction<SumOfSquares, bp::Fold::sum> {
  static constexpr auto signature = "sum_of_squares(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";
  static constexpr bp::Traits traits = with_integers;

  static auto term(auto x) { return x * x; }
  static auto gradient(auto g, auto x) { return 2 * g * x; }
};

/// Its gradient does not depend on x.
struct ScaledSum : bp::Reduction<ScaledSum, bp::Fold::sum, double> {
  static constexpr auto signature =
      "scaled_sum(Tensor x, float scale=3, int[]? dim=None, bool keepdim=False) -> Tensor";

  static auto finish(auto total, double scale) { return scale * total; }
  static auto gradient(auto g, auto /*x*/, double scale) { return scale * g; }
};

struct SoftenedRms : bp::Reduction<SoftenedRms, bp::Fold::mean, double> {
  static constexpr auto signature =
      "softened_rms(Tensor x, float eps=0.5, int[]? dim=None, bool keepdim=False) -> Tensor";

  static void check(double eps) { bp::require(eps > 0, "eps must be positive, but is ", eps); }
  static auto term(auto x, double eps) { return x * x + eps; }
  static auto finish(auto total, double /*eps*/) { return sqrt(total); }
  static auto gradient_from_result(auto g, auto x, auto y, double /*eps*/) { return g * x / y; }
};

struct MaxLog : bp::Reduction<MaxLog, bp::Fold::max> {
  static constexpr auto signature = "max_log(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";

  static auto term(auto x) { return log(x); }
  static auto gradient(auto g, auto x) { return g / x; }
};

/// Its result is also the extreme that the base saves.
struct MaxExp : bp::Reduction<MaxExp, bp::Fold::max> {
  static constexpr auto signature = "max_exp(Tensor x, int[]? dim=None, bool keepdim=False) -> Tensor";

  static auto term(auto x) { return exp(x); }
  static auto gradient_from_result(auto g, auto /*x*/, auto y) { return g * y; }
};

struct ExpOfMin : bp::Reduction<ExpOfMin, bp::Fold::min, double> {
  static constexpr auto signature =
      "exp_of_min(Tensor x, float rate=0.5, int[]? dim=None, bool keepdim=False) -> Tensor";

  static auto finish(auto lowest, double rate) { return exp(rate * lowest); }
  static auto gradient_from_result(auto g, auto /*x*/, auto y, double rate) { return g * rate * y; }
};

/// Its formula is only the start of its gradient.
struct OwnBackward : bp::Unary<OwnBackward> {
  static constexpr auto signature = "own_backward(Tensor x) -> Tensor";

  static auto value(auto x) { return 3 * x; }
  static auto gradient(auto g, auto /*x*/) { return g; }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) { return 3 * Unary::backward(ctx, grad); }
  static bp::Tensor differentiable_backward(const bp::Context& /*ctx*/, const bp::Tensor& grad) { return 3 * grad; }
};

}  // namespace

BACKPLANE_PLUGIN(plugin) {
  plugin.add<Blend, EveryFunction, SumOfSquares, ScaledSum, SoftenedRms, MaxLog, MaxExp, ExpOfMin, OwnBackward>();
}
