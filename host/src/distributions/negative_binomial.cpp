#include <backplane/distributions/discrete.hpp>

#include "distributions/draws.hpp"
#include "distributions/shares.hpp"
#include "distributions/tails.hpp"

namespace backplane::distributions {
namespace {

/// The link gives the chance of a failure as its share x.
template <class Link>
struct NegativeBinomialLogMass {
  static constexpr auto signature = "negative_binomial_log_prob(Tensor total_count, Tensor chance, Tensor k) -> Tensor";

  static double value(double r, double t, double k) {
    if (!is_count(k)) return impossible;
    const Shares shares = Link::shares(t);
    return k == 0 ? r * shares.log_x : log_beta_term(r, k, shares, 0) - std::log(k);
  }
  static constexpr std::tuple slopes{[](auto r, auto t, auto k) { return evaluate<BetaTermByShape<Link>>(r, k, t); },
                                     [](auto r, auto t, auto k) {
                                       if constexpr (std::is_same_v<Link, OtherLogit>) {
                                         return (k * sigmoid(-t)) - (r * sigmoid(t));
                                       } else {
                                         return quotient_minus(k, t, r / (1 - t));
                                       }
                                     }};
};

}  // namespace

NegativeBinomial::NegativeBinomial(const Operand& total_count, const Operand& chance, bool has_logits)
    : Distribution("NegativeBinomial", {{"total_count", total_count, Constraint::positive},
                                        has_logits ? Parameter{"logits", chance, Constraint::below_infinity}
                                                   : Parameter{"probs", chance, Constraint::below_one}}),
      has_logits_(has_logits) {}

Tensor NegativeBinomial::probs() const { return rounded(has_logits_ ? sigmoid(parameter(1)) : parameter(1)); }

Tensor NegativeBinomial::logits() const { return rounded(has_logits_ ? parameter(1) : logit(parameter(1))); }

Tensor NegativeBinomial::log_density(const Tensor& x) const {
  return has_logits_ ? evaluate<NegativeBinomialLogMass<OtherLogit>>(parameter(0), parameter(1), x)
                     : evaluate<NegativeBinomialLogMass<OtherProbability>>(parameter(0), parameter(1), x);
}

Tensor NegativeBinomial::tail(const Tensor& x, Tail which) const {
  const Tensor chance = parameter(1);
  const Tensor next = x + 1;
  return IncompleteBeta{parameter(0), next, has_logits_ ? sigmoid(-chance) : 1 - chance,
                        has_logits_ ? sigmoid(chance) : chance, log_density(next) + log(next)}
      .tail(which);
}

// A Poisson count whose rate is a gamma draw.
Tensor NegativeBinomial::draw(const Draws& draws) const {
  const Tensor log_odds = has_logits_ ? parameter(1) : logit(parameter(1));
  const Tensor rate = exp(draw_log_gamma(parameter(0), draws) + log_odds);
  return draw_poisson(rate, draws.shape, draws.generator);
}

Tensor NegativeBinomial::wide_mean() const {
  const Tensor chance = parameter(1);
  return parameter(0) * (has_logits_ ? exp(chance) : chance / (1 - chance));
}

Tensor NegativeBinomial::wide_variance() const {
  const Tensor chance = parameter(1);
  return has_logits_ ? wide_mean() * (1 + exp(chance)) : wide_mean() / (1 - chance);
}

}  // namespace backplane::distributions
