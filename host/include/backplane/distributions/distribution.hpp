// What all distributions have in common.
#pragma once

#include <backplane/argument.hpp>
#include <backplane/random.hpp>
#include <functional>
#include <limits>
#include <vector>

#pragma GCC visibility push(default)
namespace backplane::distributions {

/// A batch of distributions of one family. Parameters and values are tensors or numbers, and broadcast. All is computed
/// in float64, and rounded to the widest dtype of the floating tensors among them, if there are any.
class Distribution {
 public:
  virtual ~Distribution() = default;

  /// What the parameters broadcast to, without the dims of one draw.
  const Shape& batch_shape() const { return batch_shape_; }
  /// The shape of one draw.
  const Shape& event_shape() const { return event_shape_; }

  /// The logarithm of the density or the mass: -inf outside the support. Where it is infinite, its gradient is 0.
  Tensor log_prob(const Operand& value) const;

  /// P(X <= value). These four are an error for a multivariate distribution.
  Tensor cdf(const Operand& value) const { return tail_at(value, {.upper = false, .log = false}); }
  /// The survival function P(X > value), which keeps the digits that 1 - cdf loses.
  Tensor sf(const Operand& value) const { return tail_at(value, {.upper = true, .log = false}); }
  /// Their logarithms, which go on where they underflow.
  Tensor log_cdf(const Operand& value) const { return tail_at(value, {.upper = false, .log = true}); }
  Tensor log_sf(const Operand& value) const { return tail_at(value, {.upper = true, .log = true}); }

  /// Draws without a gradient, whose dims are those of `sample_shape`, the batch and the event. Without a Generator,
  /// they come from the stream of manual_seed.
  Tensor sample(Dims sample_shape, Generator& generator) const;
  Tensor sample(Dims sample_shape = {}) const;
  /// Draws that for one seed are smooth functions of the parameters, and have their gradients. They need not be those
  /// of sample. It is an error for a discrete distribution.
  Tensor rsample(Dims sample_shape, Generator& generator) const;
  Tensor rsample(Dims sample_shape = {}) const;
  bool has_rsample() const { return !support().is_discrete; }

  Tensor mean() const;
  Tensor variance() const;
  Tensor stddev() const;

  /// One of cdf, sf and their logarithms.
  struct Tail {
    bool upper;
    bool log;
  };
  /// What sample or rsample asks of a family. `shape` has all the dims of the result.
  struct Draws {
    Shape shape;
    Generator& generator;
    bool is_reparameterised;
  };

 protected:
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  /// What every element of a parameter must be.
  enum class Constraint { finite, positive, not_negative, unit_interval, below_one, not_nan, below_infinity };
  struct Parameter {
    const char* name;
    const Operand& value;
    Constraint constraint;
    /// How many of its last dims are no part of the batch.
    int64_t event_rank = 0;
  };
  struct Support {
    double low = -infinity;
    double high = infinity;
    bool is_discrete = false;
  };

  Distribution(const char* name, std::initializer_list<Parameter> parameters);
  Distribution(const Distribution&) = default;
  Distribution& operator=(const Distribution&) = default;

  const char* name() const { return name_; }
  void set_event_size(int64_t size) { event_shape_ = {size}; }
  /// A parameter as it was given. A number has become a float64 tensor.
  const Tensor& given(std::size_t position) const { return parameters_[position].value; }
  /// The same in float64. It is checked again, since an optimiser may have written to it.
  Tensor parameter(std::size_t position) const;
  /// A result in the dtype of the parameters.
  Tensor rounded(const Tensor& result) const;
  /// Calls `quantile` with a checked probability in float64, and rounds its result.
  Tensor invert(const Operand& probability, const std::function<Tensor(const Tensor&)>& quantile) const;

 private:
  // A family's own work, all of it in float64.
  virtual Support support() const = 0;
  /// `x` may be float32, which meeting a parameter widens.
  virtual Tensor log_density(const Tensor& x) const = 0;
  /// `x` is strictly within the support, or a whole number of it that is not the last, or NaN.
  virtual Tensor tail(const Tensor& x, Tail which) const;
  virtual Tensor draw(const Draws& draws) const = 0;
  virtual Tensor wide_mean() const = 0;
  virtual Tensor wide_variance() const = 0;

  struct Kept {
    const char* name;
    Tensor value;
    Constraint constraint;
  };
  /// A value as a floating tensor, and the dtype of a result for it.
  struct Value {
    Tensor tensor;
    DType result_dtype;
  };

  void check(const Kept& kept) const;
  Value take(const Operand& value) const;
  Tensor tail_at(const Operand& value, Tail which) const;
  Tensor within_support(const Tensor& drawn) const;
  Shape extended_shape(Dims sample_shape) const;

  const char* name_;
  std::vector<Kept> parameters_;
  Shape batch_shape_;
  Shape event_shape_;
  /// None if no parameter is a floating tensor.
  std::optional<DType> dtype_;
};

}  // namespace backplane::distributions
#pragma GCC visibility pop
