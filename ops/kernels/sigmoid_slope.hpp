// The derivative of sigmoid as an operator of its own, for the gradients that use it on tensors.
#pragma once

#include <backplane/formulas/gradients.hpp>
#include <backplane/kernels/elementwise.hpp>

namespace backplane {

// In the namespace of Tensor, where the formulas look for it.
inline Tensor sigmoid_slope(const Tensor& x);

namespace kernels {

struct SigmoidSlope : Unary<SigmoidSlope> {
  static constexpr auto signature = "sigmoid_slope(Tensor x) -> Tensor";

  static auto value(auto x) { return sigmoid_slope(x); }
  static constexpr auto gradient = formulas::sigmoid_slope_gradient;
};

}  // namespace kernels

inline Tensor sigmoid_slope(const Tensor& x) { return kernels::SigmoidSlope::apply(x); }

}  // namespace backplane
