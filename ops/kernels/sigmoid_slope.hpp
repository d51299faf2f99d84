// The derivative of sigmoid, for tensors. As an operator of its own it is accurate in the tails, and its own
// derivative is accurate near 0; products of sigmoids manage only one or the other.
#pragma once

#include <backplane/kernels/elementwise.hpp>

namespace backplane::kernels {

inline Tensor sigmoid_slope(const Tensor& x);

struct SigmoidSlope : Unary<SigmoidSlope> {
  static constexpr auto signature = "sigmoid_slope(Tensor x) -> Tensor";

  static auto value(auto x) { return sigmoid_slope(x); }
  static auto gradient(auto g, auto x) { return g * (sigmoid_slope(x) * tanh(-0.5 * x)); }
};

inline Tensor sigmoid_slope(const Tensor& x) { return SigmoidSlope::apply(x); }

}  // namespace backplane::kernels
