#include <backplane/function.hpp>

#include "kernels/family.hpp"
#include "linalg/decomposition.hpp"
#include "linalg/formulas.hpp"

namespace backplane::linalg {
namespace {

/// The gradient of a = own s other^T, given that of the singular vectors `own`, less its final factor other^T.
Tensor singular_vector_gradient(const Tensor& own, const Tensor& s, const Tensor& grad) {
  const Tensor projected = matmul(own.T(), grad);
  const Tensor skew = skew_part(projected);
  // skew 2 s[j] / (s[j]^2 - s[i]^2), in partial fractions so that no square can overflow.
  Tensor rotation =
      matmul(own, divide_off_diagonal(skew, gaps_between(s)) + divide_off_diagonal(skew, per_column(s) + per_row(s)));
  if (own.size(-2) == own.size(-1)) return rotation;
  // With more rows than columns, the vectors can also leave their span.
  return rotation + (grad - matmul(own, projected)) / per_column(s);
}

struct Svd : Function<Svd> {
  static constexpr auto signature = "svd(Tensor a) -> (Tensor u, Tensor s, Tensor vh)";
  static constexpr auto description =
      "The reduced a = u diag(s) vh, with s descending and the largest entry of each column of u positive";
  static constexpr Traits traits{.strided = true};

  static Tensors<3> forward(Context& ctx, const Tensor& a) {
    const Stack inputs = matrices(a);
    const int64_t count = std::min(inputs.rows, inputs.columns);
    Tensor u = empty_stack(inputs.batch, {inputs.rows, count}, a.dtype());
    Tensor s = empty_stack(inputs.batch, {count}, a.dtype());
    Tensor vh = empty_stack(inputs.batch, {count, inputs.columns}, a.dtype());
    for_each_matrix(inputs, [&]<class T>(int64_t item) {
      const MatrixView<T> left = Stack(u).at<T>(item);
      const MatrixView<T> right = Stack(vh).at<T>(item);
      require_done(Lapack<T>::singular_vectors(inputs.at<const T>(item), left, columns_of(s).at<T>(item), right),
                   inputs, item);
      normalise_signs(left, right);
    });
    ctx.save(u, s, vh);
    return {std::move(u), std::move(s), std::move(vh)};
  }

  static Tensor backward(const Context& ctx, TensorList grads) {
    const Tensor& u = ctx.saved(0);
    const Tensor& s = ctx.saved(1);
    const Tensor& vh = ctx.saved(2);
    Tensor left;
    if (grads[0].defined()) left = singular_vector_gradient(u, s, grads[0]);
    if (grads[1].defined()) left = sum_of_defined(left, u * per_column(grads[1]));
    return sum_of_defined(
        left.defined() ? matmul(left, vh) : Tensor(),
        grads[2].defined() ? matmul(u, singular_vector_gradient(vh.T(), s, grads[2].T()).T()) : Tensor());
  }
};

struct Svdvals : Function<Svdvals> {
  static constexpr auto signature = "svdvals(Tensor a) -> Tensor";
  static constexpr auto description = "The singular values of each matrix, descending";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& ctx, const Tensor& a) {
    const Stack inputs = matrices(a);
    Tensor s = empty_stack(inputs.batch, {std::min(inputs.rows, inputs.columns)}, a.dtype());
    for_each_matrix(inputs, [&]<class T>(int64_t item) {
      require_done(Lapack<T>::singular_values(inputs.at<const T>(item), columns_of(s).at<T>(item)), inputs, item);
    });
    ctx.save(a);
    return s;
  }

  static Tensor backward(const Context& ctx, const Tensor& grad) {
    const auto [u, s, vh] = svd(ctx.saved(0));
    return matmul(u * per_column(grad), vh);
  }
};

struct Pinv : Function<Pinv> {
  static constexpr auto signature = "pinv(Tensor a) -> Tensor";
  static constexpr auto description =
      "The pseudo-inverse, for which singular values up to max(rows, columns) epsilon of the largest count as zero";
  static constexpr Traits traits{.strided = true};

  static Tensor forward(Context& ctx, const Tensor& a) {
    const Stack inputs = matrices(a);
    Tensor result = empty_stack(inputs.batch, {inputs.columns, inputs.rows}, a.dtype());
    const int64_t count = std::min(inputs.rows, inputs.columns);
    const double tolerance = static_cast<double>(std::max(inputs.rows, inputs.columns)) * epsilon_of(a.dtype());
    for_each_matrix(inputs, [&]<class T>(int64_t item) {
      const Tensor storage = empty({inputs.rows + 1 + inputs.columns, count}, a.dtype());
      const MatrixView<T> parts = Stack(storage).at<T>(0);
      const MatrixView<T> u = parts.block(0, 0, inputs.rows, count);
      const MatrixView<T> s = parts.block(inputs.rows, 0, 1, count);
      const MatrixView<T> v = parts.block(inputs.rows + 1, 0, inputs.columns, count);
      require_done(Lapack<T>::singular_vectors(inputs.at<const T>(item), u, s.transposed(), v.transposed()), inputs,
                   item);
      const int64_t rank =
          std::count_if(s.data, s.data + count, [&](T value) { return value > tolerance * s.data[0]; });
      for (int64_t i = 0; i < v.rows; ++i) {
        for (int64_t j = 0; j < rank; ++j) entry(v, i, j) /= s.data[j];
      }
      gemm(Stack(result).at<T>(item), v.block(0, 0, v.rows, rank).as_const(),
           u.block(0, 0, u.rows, rank).as_const().transposed());
    });
    ctx.save(a, result);
    return result;
  }

  static Tensor backward(const Context& ctx, const Tensor& grad) {
    const Tensor& a = ctx.saved(0);
    if (a.size(-2) >= a.size(-1)) return tall_gradient(a, ctx.saved(1), grad);
    return tall_gradient(a.T(), ctx.saved(1).T(), grad.T()).T();
  }

 private:
  /// -p^T g p^T + (1 - a p) g^T p p^T + p^T p g^T (1 - p a), which holds while the rank stays the same. It is grouped
  /// so that no temporary is larger than `a`.
  static Tensor tall_gradient(const Tensor& a, const Tensor& p, const Tensor& g) {
    const Tensor pg = matmul(p, g.T());
    const Tensor beyond_range = matmul(g.T() - matmul(a, pg), matmul(p, p.T()));
    return beyond_range + matmul(p.T(), pg - matmul(pg, matmul(p, a)) - pg.T());
  }
};

struct Lstsq : Function<Lstsq> {
  static constexpr auto signature = "lstsq(Tensor a, Tensor b) -> Tensor";
  static constexpr auto description =
      "The x of least norm among those that minimise |a x - b|; b is a vector only if its rank is 1";
  static constexpr Traits traits{.strided = true};

  static Tensor compose(const Tensor& a, const Tensor& b) {
    require_matrices(a);
    require_right_hand_sides(a, b);
    return matmul(pinv(a), b);
  }
};

const kernels::Registered<Svd, Svdvals, Pinv, Lstsq> singular_value_problems;

}  // namespace
}  // namespace backplane::linalg
