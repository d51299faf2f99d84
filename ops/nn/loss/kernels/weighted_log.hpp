// The term of an entropy, as an operator of its own for the losses that are made of it.
#pragma once

#include <backplane/kernels/elementwise.hpp>

namespace backplane::kernels {

struct WeightedLog : Binary<WeightedLog> {
  static constexpr auto signature = "weighted_log(Tensor weight, Tensor logarithm) -> Tensor";

  static auto value(auto weight, auto logarithm) {
    return where((weight == 0) & (logarithm < 0), 0, weight * logarithm);
  }
  static auto gradient_a(auto g, auto /*weight*/, auto logarithm) { return g * logarithm; }
  static auto gradient_b(auto g, auto weight, auto /*logarithm*/) { return g * weight; }
};

/// weight * logarithm, in which 0 log(0) is 0: a class that is ruled out and is not wanted costs nothing.
inline Tensor weighted_log(const Operand& weight, const Operand& logarithm) {
  return WeightedLog::apply(weight, logarithm);
}

}  // namespace backplane::kernels
