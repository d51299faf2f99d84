#include "shape/scatter_product.hpp"

#include <backplane/function.hpp>
#include <backplane/ops/complex.hpp>
#include <backplane/ops/elementwise.hpp>
#include <backplane/ops/shape.hpp>
#include <numeric>

#include "kernels/tensor_reuse.hpp"

namespace backplane::kernels {
namespace {

/// Takes the elements of `factors` in order, or in reverse. Each notes in `met` what its target in `totals` holds, and
/// then makes that target * factor + term. The adjoint is the same in the other direction, with the gradient of `met`
/// for terms. `targets` are checked offsets.
struct ScatterRecurrence : Function<ScatterRecurrence> {
  static constexpr auto signature =
      "scatter_recurrence(Tensor start, Tensor factors, Tensor? terms, Tensor<int64> targets, bool forwards) -> "
      "(Tensor totals, Tensor met)";
  static constexpr Traits traits{.dtypes = numeric_dtypes | complex_dtypes};

  static Tensors<2> forward(Context& ctx, const Tensor& start, const Tensor& factors, const Tensor& terms,
                            const Tensor& targets, bool forwards) {
    const Tensor met = empty_like(factors);
    const Tensor totals = recycle_or_clone(ctx, start);
    const auto run = [&]<class T> {
      T* const table = totals.mutable_data<T>();
      T* const noted = met.mutable_data<T>();
      const T* const times = factors.data<T>();
      const T* const plus = terms.defined() ? terms.data<T>() : nullptr;
      const auto* const offsets = targets.data<int64_t>();
      const int64_t step = forwards ? 1 : -1;
      for (int64_t left = met.numel(), i = forwards ? 0 : left - 1; left > 0; --left, i += step) {
        T& total = table[offsets[i]];
        noted[i] = total;
        total = plus != nullptr ? total * times[i] + plus[i] : total * times[i];
      }
    };
    is_complex(start.dtype()) ? dispatch_complex(start.dtype(), run) : dispatch_numeric(start.dtype(), run);
    ctx.save(factors, targets, met);
    return {totals, met};
  }
  static Tensors<3> backward(const Context& ctx, TensorList grads, bool forwards) {
    const Tensor of_totals = grads[0].defined() ? grads[0] : zeros(ctx.input_shape(0), ctx.input_dtype(0));
    const auto conjugate = [](const Tensor& z) { return is_complex(z.dtype()) ? conj(z) : z; };
    const auto [of_start, of_terms] = apply(of_totals, conjugate(ctx.saved(0)), grads[1], ctx.saved(1), !forwards);
    return {of_start, ctx.needs_grad(1) ? mul(of_terms, conjugate(ctx.saved(2))) : Tensor(),
            ctx.needs_grad(2) ? of_terms : Tensor()};
  }
};

}  // namespace

Tensor scatter_product(const Tensor& x, int64_t dim, const Tensor& index, const Tensor& factors) {
  const Tensor offsets = empty(x.shape(), int64);
  auto* const first = offsets.mutable_data<int64_t>();
  std::iota(first, first + x.numel(), 0);
  return ScatterRecurrence::apply(x, factors, std::nullopt, gather(offsets, dim, index), true)[0];
}

}  // namespace backplane::kernels
