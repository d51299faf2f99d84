// The gradient formula for an input on which the result is constant between jumps.
#pragma once

#include <backplane/kernels/elementwise.hpp>

namespace backplane::kernels {

template <class T>
simd::Pack<T> zero_gradient(simd::Pack<T> /*g*/) {
  return 0;
}

inline Tensor zero_gradient(const Tensor& g) { return scalar(0.0, g.dtype()).broadcast_to(g.shape()); }

}  // namespace backplane::kernels
