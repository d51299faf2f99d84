// Distributions of whole numbers. A value may have any dtype, and is a constant: it gets no gradient.
#pragma once

#include <backplane/distributions/distribution.hpp>

#pragma GCC visibility push(default)
namespace backplane::distributions {

/// 1 with the probability `probs`, and else 0.
class Bernoulli final : public Distribution {
 public:
  explicit Bernoulli(const Operand& probs) : Bernoulli(probs, false) {}
  /// From the log-odds, which may be infinite.
  static Bernoulli from_logits(const Operand& logits) { return {logits, true}; }

  Tensor probs() const;
  Tensor logits() const;

 private:
  Bernoulli(const Operand& chance, bool has_logits);

  Support support() const override { return {.low = 0, .high = 1, .is_discrete = true}; }
  Tensor log_density(const Tensor& x) const override;
  Tensor tail(const Tensor& x, Tail which) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;

  bool has_logits_;
};

/// A position along the last dim of `probs`, which need not sum to 1. Samples are int64, and the moments and the tails
/// are those of the position.
class Categorical final : public Distribution {
 public:
  explicit Categorical(const Operand& probs) : Categorical(probs, false) {}
  /// From logarithms of such weights, of which all but one may be -inf.
  static Categorical from_logits(const Operand& logits) { return {logits, true}; }

  /// Both are normalised.
  Tensor probs() const;
  Tensor logits() const;

 private:
  Categorical(const Operand& weights, bool has_logits);

  Support support() const override {
    return {.low = 0, .high = static_cast<double>(given(0).size(-1) - 1), .is_discrete = true};
  }
  Tensor log_density(const Tensor& x) const override;
  Tensor tail(const Tensor& x, Tail which) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;

  void require_possible_class() const;
  Tensor wide_probs() const;
  Tensor wide_logits() const;

  bool has_logits_;
};

/// `rate` is the mean, and may be 0.
class Poisson final : public Distribution {
 public:
  explicit Poisson(const Operand& rate);

  const Tensor& rate() const { return given(0); }

 private:
  Support support() const override { return {.low = 0, .is_discrete = true}; }
  Tensor log_density(const Tensor& x) const override;
  Tensor tail(const Tensor& x, Tail which) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;
};

/// The number of successes before `total_count` failures, which may be any positive number. `probs` is the chance of a
/// success, and so 1 - p of SciPy and R.
class NegativeBinomial final : public Distribution {
 public:
  NegativeBinomial(const Operand& total_count, const Operand& probs) : NegativeBinomial(total_count, probs, false) {}
  /// From the log-odds, which are log(mean / total_count).
  static NegativeBinomial from_logits(const Operand& total_count, const Operand& logits) {
    return {total_count, logits, true};
  }

  const Tensor& total_count() const { return given(0); }
  Tensor probs() const;
  Tensor logits() const;

 private:
  NegativeBinomial(const Operand& total_count, const Operand& chance, bool has_logits);

  Support support() const override { return {.low = 0, .is_discrete = true}; }
  Tensor log_density(const Tensor& x) const override;
  Tensor tail(const Tensor& x, Tail which) const override;
  Tensor draw(const Draws& draws) const override;
  Tensor wide_mean() const override;
  Tensor wide_variance() const override;

  bool has_logits_;
};

}  // namespace backplane::distributions
#pragma GCC visibility pop
