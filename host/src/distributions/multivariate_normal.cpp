#include <backplane/distributions/multivariate.hpp>
#include <backplane/ops.hpp>

#include "distributions/stirling.hpp"

namespace backplane::distributions {
namespace {

/// Tells a matrix that is meant to be symmetric from one that is not. An inverse can be far less symmetric than
/// rounding.
constexpr double asymmetry_limit = 1e-4;

Tensor checked_cholesky(const char* name, const Tensor& matrix) {
  const Tensor values = matrix.detach();
  const Tensor scales = unsqueeze(sqrt(abs(diagonal(values, 0, -2, -1))), -1);
  require(all(abs(values - values.T()) <= asymmetry_limit * scales * scales.T()).item<bool>(),
          "MultivariateNormal: ", name, " must be symmetric, but is not");
  try {
    return cholesky(matrix);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused_input) throw;
    fail(error.kind(), "MultivariateNormal: ", name, " must be positive definite, but is not (", error.what(), ")");
  }
}

Tensor inverse_of_lower(const Tensor& lower) { return solve_triangular(lower, eye(lower.size(-1), float64)); }

/// Applies `product` to the matrices and the vectors along the last dim. A single matrix takes all vectors at once.
Tensor for_vectors(const Tensor& matrices, const Tensor& vectors, Tensor (*product)(const Tensor&, const Tensor&)) {
  if (matrices.rank() > 2) return squeeze(product(matrices, unsqueeze(vectors, -1)), -1);
  if (vectors.rank() == 2) return product(matrices, vectors.T()).T();
  const int64_t size = vectors.size(-1);
  return reshape(product(matrices, reshape(vectors, {vectors.numel() / size, size}).T()).T(), vectors.shape());
}

}  // namespace

const char* MultivariateNormal::name_of(Form form) {
  if (form == Form::factor) return "scale_tril";
  return form == Form::covariance ? "covariance_matrix" : "precision_matrix";
}

MultivariateNormal::MultivariateNormal(const Operand& loc, const Operand& matrix, Form form)
    : Distribution("MultivariateNormal",
                   {{"loc", loc, Constraint::finite, 1}, {name_of(form), matrix, Constraint::finite, 2}}) {
  const Tensor square = given(1).to(float64);
  require(square.rank() >= 2 && square.size(-1) == square.size(-2) && square.size(-1) > 0, name(), ": ", name_of(form),
          " must be square and not empty, but is ", square.shape());
  set_event_size(square.size(-1));
  require(given(0).rank() == 0 || broadcasts_to(given(0).shape().last(1), event_shape()), name(), ": loc is ",
          given(0).shape(), ", which does not fit ", name_of(form), " of ", square.shape());

  if (form == Form::covariance) {
    factor_ = checked_cholesky(name_of(form), square);
  } else if (form == Form::precision) {
    // With its rows and columns reversed, the precision has a factor whose inverse is lower triangular again.
    factor_ = inverse_of_lower(flip(checked_cholesky(name_of(form), flip(square, {-2, -1})), {-2, -1}).T());
  } else {
    require(!any(triu(square.detach(), 1)).item<bool>(), name(), ": scale_tril must be lower triangular, but is not");
    require(all(diagonal(square.detach(), 0, -2, -1) > 0).item<bool>(), name(),
            ": scale_tril must have a positive diagonal, but has not");
    factor_ = tril(square);
  }
}

Tensor MultivariateNormal::covariance_matrix() const { return rounded(matmul(factor_, factor_.T())); }

Tensor MultivariateNormal::precision_matrix() const {
  const Tensor inverse = inverse_of_lower(factor_);
  return rounded(matmul(inverse.T(), inverse));
}

Tensor MultivariateNormal::log_density(const Tensor& x) const {
  const Tensor is_infinite = isinf(x);
  const Tensor white = for_vectors(factor_, where(is_infinite, 0, x) - parameter(0),
                                   [](const Tensor& a, const Tensor& b) { return solve_triangular(a, b); });
  const Tensor terms = -0.5 * square(white) - (log(diagonal(factor_, 0, -2, -1)) + half_log_two_pi);
  return where(any(is_infinite, -1), -infinity, sum(terms, -1));
}

Tensor MultivariateNormal::draw(const Draws& draws) const {
  return parameter(0) + for_vectors(factor_, randn(draws.shape, float64, draws.generator),
                                    [](const Tensor& a, const Tensor& b) { return matmul(a, b); });
}

Tensor MultivariateNormal::wide_mean() const { return parameter(0); }

Tensor MultivariateNormal::wide_variance() const { return sum(square(factor_), -1); }

}  // namespace backplane::distributions
