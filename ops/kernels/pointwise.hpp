// Bases for elementwise operators. The value and the gradient are each written once, generically: on packs they are
// the fused kernels, and on tensors the gradient is the differentiable backward.
#pragma once

#include <backplane/function.hpp>
#include <backplane/ops.hpp>

#include "kernels/map.hpp"
#include "kernels/math.hpp"

namespace backplane::kernels {

/// A further base, for an operator that has no meaning for bools. It declares every dtype, so that they reach it and
/// are refused, instead of being promoted.
struct RefusesBool {};

/// Op::value over the broadcast inputs: on packs if they are floating, else on plain numbers.
template <class Op, class... Inputs, class Formula>
Tensor map_value(const Context& ctx, const Formula& formula, const Tensor& first, const Inputs&... more) {
  if constexpr (std::is_base_of_v<RefusesBool, Op>) {
    require(first.dtype() != boolean, "takes numbers, but was given bool: cast it, or use a logical operator");
  } else if constexpr (Op::traits.dtypes.contains(boolean)) {
    if (first.dtype() == boolean) {
      return run_map(&ctx, scalar_loop<bool, bool, decltype(more.defined())...>(formula), {&first, &more...});
    }
  }
  if constexpr (Op::traits.dtypes.contains(int64)) {
    if (first.dtype() == int64) {
      return run_map(&ctx, scalar_loop<int64_t, int64_t, decltype(more.numel())...>(formula), {&first, &more...});
    }
  }
  return map(ctx, formula, first, more...);
}

/// `Op` has `value(x, settings...)`, and either `gradient(g, x, settings...)` or `gradient_from_result(g, y,
/// settings...)`. The first keeps the input for the backward and the second the result, which is often kept anyway.
template <class Op, class... Settings>
struct Unary : Function<Op> {
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& ctx, const Tensor& x, Settings... settings) {
    if constexpr (!uses_result()) ctx.save(x);
    Tensor y = map_value<Op>(
        ctx, [=](auto value) { return Op::value(value, settings...); }, x);
    if constexpr (uses_result()) ctx.save(y);
    return y;
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, Settings... settings) {
    const auto formula = [=](auto g, auto saved) { return chain(g, saved, settings...); };
    return map_gradient(ctx, 0, Recycle::yes, formula, grad, ctx.saved(0));
  }
  static Tensor differentiable_backward(const Context& ctx, const Tensor& grad, Settings... settings) {
    return chain(grad, ctx.saved(0), settings...);
  }

 private:
  static constexpr bool uses_result() {
    return requires(Tensor t, Settings... settings) { Op::gradient_from_result(t, t, settings...); };
  }
  template <class Value>
  static Value chain(const Value& g, const Value& saved, Settings... settings) {
    if constexpr (uses_result()) {
      return Op::gradient_from_result(g, saved, settings...);
    } else {
      return Op::gradient(g, saved, settings...);
    }
  }
};

/// `Op` has `value(a, b)`, `gradient_a(g, a, b)` and `gradient_b(g, a, b)`.
template <class Op>
struct Binary : Function<Op> {
  static constexpr Traits traits{.strided = true, .broadcasts = true};

  static Tensor forward(Context& ctx, const Tensor& a, const Tensor& b) {
    ctx.save(a, b);
    return map_value<Op>(
        ctx, [](auto left, auto right) { return Op::value(left, right); }, a, b);
  }
  static Tensors<2> backward(const Context& ctx, const Tensor& grad) {
    const auto of_a = [](auto g, auto a, auto b) { return Op::gradient_a(g, a, b); };
    const auto of_b = [](auto g, auto a, auto b) { return Op::gradient_b(g, a, b); };
    const std::array operands{&grad, &ctx.saved(0), &ctx.saved(1)};
    return run_gradient_maps(ctx, {0, pack_loop<3>(grad.dtype(), of_a), operands},
                             {1, pack_loop<3>(grad.dtype(), of_b), operands});
  }
  static Tensors<2> differentiable_backward(const Context& ctx, const Tensor& grad) {
    return {ctx.needs_grad(0) ? Op::gradient_a(grad, ctx.saved(0), ctx.saved(1)) : Tensor(),
            ctx.needs_grad(1) ? Op::gradient_b(grad, ctx.saved(0), ctx.saved(1)) : Tensor()};
  }
};

}  // namespace backplane::kernels
