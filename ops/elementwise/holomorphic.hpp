// The complex side of an elementwise function that has a complex derivative f'.
//
// A tangent is multiplied by f'(z), and a gradient by the conjugate of that. These functions are real on the real axis,
// so the conjugate is f'(conj z), and the real operator's formula for the gradient serves for both.
#pragma once

#include <backplane/kernels/elementwise.hpp>

#include "kernels/map_elements.hpp"
#include "kernels/with_complex.hpp"

namespace backplane::kernels {

/// `Op` is a Unary. Where its formulas hold only for real numbers, it has `complex_value(z)` or
/// `complex_gradient(g, z)` beside them.
template <class Op>
class HolomorphicRules {
 public:
  static Tensor forward(Context& ctx, const Tensor& x) {
    Tensor y = map_complex([](auto z) -> decltype(z) { return value(z); }, x);
    ctx.save(uses_result ? y : x);
    return y;
  }
  static Tensor backward(const Context& ctx, const Tensor& grad) { return times_derivative(grad, conj(ctx.saved(0))); }
  static Tensor jvp(const JvpContext& ctx, const Tensor& x) {
    return times_derivative(ctx.tangent(0), uses_result ? ctx.output() : x);
  }

 private:
  static constexpr bool has_own_gradient = requires { &Op::complex_gradient; };
  static constexpr bool uses_result = HasGradientFromResult<Op> && !has_own_gradient;

  static auto value(auto z) {
    if constexpr (requires { Op::complex_value(z); }) {
      return Op::complex_value(z);
    } else {
      return Op::value(z);
    }
  }

  static Tensor times_derivative(const Tensor& g, const Tensor& at) {
    if constexpr (has_own_gradient) {
      return Op::complex_gradient(g, at);
    } else if constexpr (uses_result) {
      return Op::gradient_from_result(g, at);
    } else {
      return Op::gradient(g, at);
    }
  }
};

template <class Op>
using Holomorphic = WithComplex<Op, HolomorphicRules<Op>>;

}  // namespace backplane::kernels
