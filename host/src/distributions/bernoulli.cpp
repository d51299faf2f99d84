#include <backplane/distributions/discrete.hpp>
#include <backplane/sampling.hpp>

#include "distributions/pointwise.hpp"
#include "distributions/stirling.hpp"

namespace backplane::distributions {
namespace {

struct BernoulliLogMass {
  static constexpr auto signature = "bernoulli_log_prob(Tensor probs, Tensor k) -> Tensor";

  static double value(double p, double k) {
    if (k == 1) return std::log(p);
    return k == 0 ? std::log1p(-p) : impossible;
  }
  static constexpr std::tuple slopes{[](auto p, auto k) { return 1 / (p - (1 - k)); }};
};

struct BernoulliLogitLogMass {
  static constexpr auto signature = "bernoulli_log_prob(Tensor logits, Tensor k) -> Tensor";

  static double value(double logit, double k) {
    if (k != 0 && k != 1) return impossible;
    const double in_favour = k == 1 ? logit : -logit;
    return std::min(in_favour, 0.0) - std::log1p(std::exp(-std::abs(logit)));
  }
  static constexpr std::tuple slopes{[](auto logit, auto k) {
    const auto side = (2 * k) - 1;
    return side * sigmoid(-side * logit);
  }};
};

}  // namespace

Bernoulli::Bernoulli(const Operand& chance, bool has_logits)
    : Distribution("Bernoulli", {has_logits ? Parameter{"logits", chance, Constraint::not_nan}
                                            : Parameter{"probs", chance, Constraint::unit_interval}}),
      has_logits_(has_logits) {}

Tensor Bernoulli::probs() const { return rounded(wide_mean()); }

Tensor Bernoulli::logits() const { return rounded(has_logits_ ? parameter(0) : logit(parameter(0))); }

Tensor Bernoulli::log_density(const Tensor& x) const {
  return has_logits_ ? evaluate<BernoulliLogitLogMass>(parameter(0), x) : evaluate<BernoulliLogMass>(parameter(0), x);
}

Tensor Bernoulli::tail(const Tensor& /*x*/, Tail which) const {
  if (which.log) return log_density(scalar(which.upper ? 1.0 : 0.0));
  if (which.upper) return wide_mean();
  return has_logits_ ? sigmoid(-parameter(0)) : 1 - parameter(0);
}

Tensor Bernoulli::draw(const Draws& draws) const {
  return bernoulli(wide_mean().broadcast_to(draws.shape), draws.generator);
}

Tensor Bernoulli::wide_mean() const { return has_logits_ ? sigmoid(parameter(0)) : parameter(0); }

Tensor Bernoulli::wide_variance() const { return wide_mean() * tail({}, {.upper = false, .log = false}); }

}  // namespace backplane::distributions
