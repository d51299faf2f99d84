#include "kernels/family.hpp"
#include "kernels/pointwise.hpp"

namespace backplane::kernels {
namespace {

struct Add : Function<Add> {
  static constexpr auto signature = "add(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description = "a + b";
  static constexpr Traits traits{.dtypes = all_dtypes, .strided = true, .broadcasts = true};

  static Tensor forward(Context& ctx, const Tensor& a, const Tensor& b) {
    return map_value<Add>(
        ctx, [](auto left, auto right) { return left + right; }, a, b);
  }
  static Tensors<2> backward(const Context& /*ctx*/, const Tensor& grad) { return {grad, grad}; }
};

struct Sub : Function<Sub>, RefusesBool {
  static constexpr auto signature = "sub(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description = "a - b";
  static constexpr Traits traits{.dtypes = all_dtypes, .strided = true, .broadcasts = true};

  static Tensor forward(Context& ctx, const Tensor& a, const Tensor& b) {
    return map_value<Sub>(
        ctx, [](auto left, auto right) { return left - right; }, a, b);
  }
  static Tensors<2> backward(const Context& ctx, const Tensor& grad) {
    if (!ctx.needs_grad(1)) return {grad, Tensor()};
    // Summing first leaves less to negate.
    return {grad, grad.shape() == ctx.input_shape(1) ? -grad : -grad.sum_to(ctx.input_shape(1))};
  }
};

struct Mul : Function<Mul> {
  static constexpr auto signature = "mul(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description = "a * b";
  static constexpr Traits traits{.dtypes = all_dtypes, .strided = true, .broadcasts = true};
  static constexpr auto times = []<class Value>(Value a, Value b) {
    if constexpr (std::is_same_v<Value, bool>) {
      return a && b;
    } else {
      return a * b;
    }
  };

  static Tensor forward(Context& ctx, const Tensor& a, const Tensor& b) {
    static const Tensor unneeded;
    ctx.save(ctx.needs_grad(1) ? a : unneeded, ctx.needs_grad(0) ? b : unneeded);
    return map_value<Mul>(ctx, times, a, b);
  }
  static Tensors<2> backward(const Context& ctx, const Tensor& grad) {
    return {map_gradient(ctx, 0, ctx.needs_grad(1) ? Recycle::no : Recycle::yes, times, grad, ctx.saved(1)),
            map_gradient(ctx, 1, Recycle::yes, times, grad, ctx.saved(0))};
  }
  static Tensors<2> differentiable_backward(const Context& ctx, const Tensor& grad) {
    return {ctx.needs_grad(0) ? grad * ctx.saved(1) : Tensor(), ctx.needs_grad(1) ? grad * ctx.saved(0) : Tensor()};
  }
};

struct Div : Binary<Div> {
  static constexpr auto signature = "div(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description = "a / b, which is floating for integers too";

  static auto value(auto a, auto b) { return a / b; }
  static auto gradient_a(auto g, auto /*a*/, auto b) { return g / b; }
  // b * b would overflow or underflow where this does not.
  static auto gradient_b(auto g, auto a, auto b) { return -g * (a / b / b); }
};

struct Neg : Function<Neg>, RefusesBool {
  static constexpr auto signature = "neg(Tensor x) -> Tensor";
  static constexpr auto description = "-x";
  static constexpr Traits traits{.dtypes = all_dtypes, .strided = true};

  static Tensor forward(Context& ctx, const Tensor& x) {
    return map_value<Neg>(
        ctx, [](auto value) { return -value; }, x);
  }
  static Tensor backward(const Context& /*ctx*/, const Tensor& grad) { return -grad; }
};

const Registered<Add, Sub, Mul, Div, Neg> arithmetic;

}  // namespace
}  // namespace backplane::kernels
