#include <backplane/function.hpp>

#include "kernels/family.hpp"
#include "linalg/decomposition.hpp"
#include "linalg/formulas.hpp"

namespace backplane::linalg {
namespace {

/// Only the vectors' gradient divides by the gaps between the values.
Tensor eigen_gradient(const Tensor& w, const Tensor& v, const Tensor& w_grad, const Tensor& v_grad) {
  Tensor left;
  if (w_grad.defined()) left = v * per_column(w_grad);
  if (v_grad.defined()) {
    const Tensor rotation = divide_off_diagonal(skew_part(matmul(v.T(), v_grad)), gaps_between(w));
    left = sum_of_defined(left, matmul(v, rotation));
  }
  return symmetric_part(matmul(left, v.T()));
}

struct Eigh : Function<Eigh> {
  static constexpr auto signature = "eigh(Tensor a) -> (Tensor w, Tensor v)";
  static constexpr auto description =
      "The ascending eigenvalues of (a + a^T) / 2, and its eigenvectors as columns whose largest entry is positive";
  static constexpr Traits traits{.strided = true};

  static Tensors<2> forward(Context& ctx, const Tensor& a) {
    const Stack inputs = square_matrices(a);
    Tensor w = empty_stack(inputs.batch, {inputs.rows}, a.dtype());
    Tensor v = empty_like(a);
    for_each_matrix(inputs, [&]<class T>(int64_t item) {
      const MatrixView<T> vectors = Stack(v).at<T>(item);
      require_done(Lapack<T>::eigenvectors(inputs.at<const T>(item), columns_of(w).at<T>(item), vectors), inputs, item);
      normalise_signs(vectors);
    });
    ctx.save(w, v);
    return {std::move(w), std::move(v)};
  }

  static Tensor backward(const Context& ctx, TensorList grads) {
    return eigen_gradient(ctx.saved(0), ctx.saved(1), grads[0], grads[1]);
  }
};

struct Eigvalsh : Function<Eigvalsh> {
  static constexpr auto signature = "eigvalsh(Tensor a) -> Tensor";
  static constexpr auto description = "The ascending eigenvalues of (a + a^T) / 2";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& ctx, const Tensor& a) {
    const Stack inputs = square_matrices(a);
    Tensor w = empty_stack(inputs.batch, {inputs.rows}, a.dtype());
    for_each_matrix(inputs, [&]<class T>(int64_t item) {
      require_done(Lapack<T>::eigenvalues(inputs.at<const T>(item), columns_of(w).at<T>(item)), inputs, item);
    });
    // LAPACK rounds differently when it finds the vectors too, and the values must not depend on being recorded.
    ctx.save(a);
    return w;
  }

  static Tensor backward(const Context& ctx, const Tensor& grad) {
    const auto [w, v] = eigh(ctx.saved(0));
    return eigen_gradient(w, v, grad, {});
  }
};

const kernels::Registered<Eigh, Eigvalsh> eigenproblems;

}  // namespace
}  // namespace backplane::linalg
