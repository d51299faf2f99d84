// Distributions of one real number.
#pragma once

#include <backplane/distributions/distribution.hpp>

#pragma GCC visibility push(default)
namespace backplane::distributions {

/// `scale` is the standard deviation.
class Normal final : public Distribution {
 public:
  Normal(const Operand& loc, const Operand& scale);

  const Tensor& loc() const { return given(0); }
  const Tensor& scale() const { return given(1); }
  /// The inverse of cdf.
  Tensor icdf(const Operand& probability) const;

 private:
  Support support() const override { return {}; }
  Tensor log_density(const Tensor& x) const override;
  Tensor tail(const Tensor& x, Tail which) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;
};

/// The exponential of a Normal with these parameters.
class LogNormal final : public Distribution {
 public:
  LogNormal(const Operand& loc, const Operand& scale);

  const Tensor& loc() const { return given(0); }
  const Tensor& scale() const { return given(1); }
  /// The inverse of cdf.
  Tensor icdf(const Operand& probability) const;

 private:
  Support support() const override { return {.low = 0}; }
  Tensor log_density(const Tensor& x) const override;
  Tensor tail(const Tensor& x, Tail which) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;
};

/// `df` counts the degrees of freedom. The mean is NaN up to 1, and the variance is infinite from there to 2.
class StudentT final : public Distribution {
 public:
  explicit StudentT(const Operand& df, const Operand& loc = 0, const Operand& scale = 1);

  const Tensor& df() const { return given(0); }
  const Tensor& loc() const { return given(1); }
  const Tensor& scale() const { return given(2); }

 private:
  Support support() const override { return {}; }
  Tensor log_density(const Tensor& x) const override;
  Tensor tail(const Tensor& x, Tail which) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;
};

/// The mean is 1 / rate.
class Exponential final : public Distribution {
 public:
  explicit Exponential(const Operand& rate);

  const Tensor& rate() const { return given(0); }
  /// The inverse of cdf.
  Tensor icdf(const Operand& probability) const;

 private:
  Support support() const override { return {.low = 0}; }
  Tensor log_density(const Tensor& x) const override;
  Tensor tail(const Tensor& x, Tail which) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;
};

/// `concentration` is the shape, and `rate` is 1 / scale.
class Gamma final : public Distribution {
 public:
  Gamma(const Operand& concentration, const Operand& rate);

  const Tensor& concentration() const { return given(0); }
  const Tensor& rate() const { return given(1); }

 private:
  Support support() const override { return {.low = 0}; }
  Tensor log_density(const Tensor& x) const override;
  Tensor tail(const Tensor& x, Tail which) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;
};

/// The density is proportional to x^(concentration1 - 1) (1 - x)^(concentration0 - 1).
class Beta final : public Distribution {
 public:
  Beta(const Operand& concentration1, const Operand& concentration0);

  const Tensor& concentration1() const { return given(0); }
  const Tensor& concentration0() const { return given(1); }

 private:
  Support support() const override { return {.low = 0, .high = 1}; }
  Tensor log_density(const Tensor& x) const override;
  Tensor tail(const Tensor& x, Tail which) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;
};

}  // namespace backplane::distributions
#pragma GCC visibility pop
