// Distributions of vectors, which lie along the last dim.
#pragma once

#include <backplane/distributions/distribution.hpp>

#pragma GCC visibility push(default)
namespace backplane::distributions {

/// The matrix is factorised once, by the constructor, so make a new distribution whenever it changes. `variance` is the
/// diagonal of the covariance.
class MultivariateNormal final : public Distribution {
 public:
  MultivariateNormal(const Operand& loc, const Operand& covariance_matrix)
      : MultivariateNormal(loc, covariance_matrix, Form::covariance) {}
  /// From the inverse of the covariance.
  static MultivariateNormal from_precision_matrix(const Operand& loc, const Operand& precision_matrix) {
    return {loc, precision_matrix, Form::precision};
  }
  /// From the lower Cholesky factor of the covariance.
  static MultivariateNormal from_scale_tril(const Operand& loc, const Operand& scale_tril) {
    return {loc, scale_tril, Form::factor};
  }

  const Tensor& loc() const { return given(0); }
  Tensor scale_tril() const { return rounded(factor_); }
  Tensor covariance_matrix() const;
  Tensor precision_matrix() const;

 private:
  enum class Form { covariance, precision, factor };
  static const char* name_of(Form form);
  MultivariateNormal(const Operand& loc, const Operand& matrix, Form form);

  Support support() const override { return {}; }
  Tensor log_density(const Tensor& x) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;

  Tensor factor_;
};

/// Shares that sum to 1. A value is in the support if its sum is within 1e-6 of that, or 1e-5 in float32.
class Dirichlet final : public Distribution {
 public:
  explicit Dirichlet(const Operand& concentration);

  const Tensor& concentration() const { return given(0); }

 private:
  Support support() const override { return {.low = 0}; }
  Tensor log_density(const Tensor& x) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;
};

}  // namespace backplane::distributions
#pragma GCC visibility pop
