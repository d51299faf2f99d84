// The linear recurrence that the gradients of running products and running sums of exponentials are made of.
#pragma once

#include <backplane/ops.hpp>

#include "reduce/scan.hpp"

namespace backplane::kernels {

inline Tensor without_first(const Tensor& x, int64_t dim) { return slice(x, dim, 1); }
inline Tensor without_last(const Tensor& x, int64_t dim) { return slice(x, dim, 0, -1); }

/// y[i] = terms[i] + link * y[the one before], where `links` has a factor for each gap along dim. Its adjoint is the
/// same recurrence in the other direction.
struct Recurrence : Function<Recurrence> {
  static constexpr auto signature = "recurrence(Tensor links, Tensor terms, int dim, bool forwards) -> Tensor";

  static Tensor forward(Context& ctx, const Tensor& links, const Tensor& terms, int64_t dim, bool forwards) {
    Tensor result = empty_like(terms);
    dispatch_floating(terms.dtype(), [&]<class T> {
      const T* factors = links.data<T>();
      const T* in = terms.data<T>();
      scan_lines(Lines::along(terms.shape(), dim), forwards ? Direction::forwards : Direction::backwards,
                 result.mutable_data<T>(), in,
                 [=](double total, int64_t i, int64_t link) { return in[i] + factors[link] * total; });
    });
    ctx.save(links, result);
    return result;
  }
  static Tensors<2> backward(const Context& ctx, const Tensor& grad, int64_t dim, bool forwards) {
    const Tensor of_terms = apply(ctx.saved(0), grad, dim, !forwards);
    if (!ctx.needs_grad(0)) return {Tensor(), of_terms};
    const Tensor& y = ctx.saved(1);
    return {without_first(forwards ? of_terms : y, dim) * without_last(forwards ? y : of_terms, dim), of_terms};
  }
};

}  // namespace backplane::kernels
