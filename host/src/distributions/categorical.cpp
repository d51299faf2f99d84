#include <backplane/distributions/discrete.hpp>
#include <backplane/ops.hpp>
#include <backplane/sampling.hpp>

#include "distributions/stirling.hpp"
#include "distributions/tails.hpp"

namespace backplane::distributions {
namespace {

Tensor class_positions(const Tensor& weights) { return arange(weights.size(-1), float64); }

/// The logarithm of the sum over the chosen classes. It is -inf, with a gradient of 0, if none of them is possible.
Tensor log_of_chosen(const Tensor& logits, const Tensor& chosen) {
  const Tensor kept = where(chosen, logits, impossible);
  const Tensor is_empty = all(isinf(kept), -1, true);
  return squeeze(where(is_empty, impossible, logsumexp(where(is_empty, 0, kept), -1, true)), -1);
}

}  // namespace

Categorical::Categorical(const Operand& weights, bool has_logits)
    : Distribution("Categorical", {has_logits ? Parameter{"logits", weights, Constraint::below_infinity, 1}
                                              : Parameter{"probs", weights, Constraint::not_negative, 1}}),
      has_logits_(has_logits) {
  require(given(0).rank() > 0 && given(0).size(-1) > 0, "Categorical: ", has_logits ? "logits" : "probs",
          " must have at least one class along its last dim, but is ", given(0).shape());
  require_possible_class();
}

void Categorical::require_possible_class() const {
  require(all(any(given(0) > (has_logits_ ? impossible : 0), -1)).item<bool>(),
          "Categorical: ", has_logits_ ? "logits must have a finite" : "probs must have a positive",
          " element in each row, but has not");
}

Tensor Categorical::wide_probs() const {
  const Tensor weights = parameter(0);
  return has_logits_ ? softmax(weights) : weights / sum(weights, -1, true);
}

Tensor Categorical::wide_logits() const {
  Tensor logits;
  Tensor probs;
  if (has_logits_) {
    logits = log_softmax(parameter(0));
    probs = exp(logits);
  } else {
    probs = wide_probs();
    const Tensor is_impossible = probs == 0;
    logits = where(is_impossible, impossible, log(where(is_impossible, 1, probs)));
  }
  // The logarithm of a class that is nearly certain has its digits in the sum of the others.
  const Tensor is_likely = probs > 0.75;
  const Tensor others = clamp(sum(where(is_likely, 0, probs), -1, true), std::nullopt, 0.5);
  return where(is_likely, log1p(-others), logits);
}

Tensor Categorical::probs() const { return rounded(wide_probs()); }

Tensor Categorical::logits() const { return rounded(wide_logits()); }

Tensor Categorical::log_density(const Tensor& x) const {
  const int64_t classes = given(0).size(-1);
  const Tensor is_class = x == clamp(floor(x), 0, classes - 1);
  // One flat lookup, because a gather would spread every row over all the values that it serves.
  Tensor position = where(is_class, x, 0).to(int64);
  if (!batch_shape().empty()) position = position + reshape(arange(0, given(0).numel(), classes), batch_shape());
  const Tensor chosen = index(flatten(wide_logits()), {position});
  return where((!is_class) | isinf(chosen), where(isnan(x), x, impossible), chosen);
}

Tensor Categorical::tail(const Tensor& x, Tail which) const {
  const Tensor positions = class_positions(given(0));
  const Tensor chosen = which.upper ? positions > unsqueeze(x, -1) : positions <= unsqueeze(x, -1);
  const Tensor probs = wide_probs();
  const Tensor other = sum(where(chosen, 0, probs), -1);
  const Tensor is_large = other < 0.5;
  if (!which.log) return where(is_large, 1 - other, sum(where(chosen, probs, 0), -1));
  if (!has_logits_) {
    const Tensor own = sum(where(chosen, probs, 0), -1);
    return log_of_tail(own, other, own == 0);
  }
  return where(is_large, log1p(-where(is_large, other, 0)), log_of_chosen(wide_logits(), chosen));
}

Tensor Categorical::draw(const Draws& draws) const {
  if (draws.shape.product() == 0) return empty(draws.shape, int64);
  const int64_t rows = batch_shape().product();
  const Tensor drawn =
      multinomial(reshape(wide_probs(), {rows, -1}), draws.shape.product() / rows, true, draws.generator);
  return reshape(drawn.T().contiguous(), draws.shape);
}

Tensor Categorical::wide_mean() const { return sum(wide_probs() * class_positions(given(0)), -1); }

Tensor Categorical::wide_variance() const {
  return sum(wide_probs() * square(class_positions(given(0)) - unsqueeze(wide_mean(), -1)), -1);
}

}  // namespace backplane::distributions
