// The steps of a softmax, which cross_entropy and attention share. In each kernel, `out` may be one of the inputs.
#pragma once

#include <backplane/ops.hpp>

#include "kernels/math/exponential.hpp"
#include "nn/slab.hpp"

namespace backplane::kernels {

/// The cost of one element of a softmax, in simple operations.
inline constexpr int64_t softmax_work = 4;

/// The sum of exp(x - peak). The terms go to `out`, unless that is null.
template <class T, class Lines, class Peak>
HWY_NOINLINE HWY_FLATTEN Peak sum_of_exponentials(Lines lines, const T* x, Peak peak, T* out) {
  return lines.sum([&](Spot<T> at) {
    const simd::Pack<T> term = exp(at.load(x, -simd::infinity<T>) - at.of(peak));
    if (out != nullptr) at.store(out, term);
    return term;
  });
}

/// out = factor x + shift.
template <class T>
void scale_and_shift(Slab<T> slab, const T* x, simd::Pack<T> factor, simd::Pack<T> shift, T* out) {
  slab.each([&](Spot<T> at) { at.store(out, mul_add(at.load(x), factor, shift)); });
}

/// The gradient of the input of the softmax whose result is `y`: y (grad - mean), for the mean of grad weighted by y.
/// Where one weight is nearly 1, its gradient lies wholly in what rounding takes from that mean, so a second sum
/// recovers it.
template <class T, class Lines = Slab<T>>
HWY_FLATTEN void softmax_gradient(Lines lines, const T* grad, const T* y, T* out) {
  const auto mean = lines.sum([&](Spot<T> at) { return at.load(grad) * at.load(y); });
  const auto remainder = lines.sum([&](Spot<T> at) { return (at.load(grad) - at.of(mean)) * at.load(y); });
  lines.each([&](Spot<T> at) { at.store(out, at.load(y) * ((at.load(grad) - at.of(mean)) - at.of(remainder))); });
}

inline Tensor differentiable_softmax_gradient(const Tensor& grad, const Tensor& y, int64_t dim) {
  const auto centred = [&](const Tensor& g) { return g - sum(g * y, dim, true); };
  return y * centred(centred(grad));
}

}  // namespace backplane::kernels
