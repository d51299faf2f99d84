#include <backplane/distributions/continuous.hpp>

#include "distributions/draws.hpp"
#include "distributions/shares.hpp"
#include "distributions/tails.hpp"

namespace backplane::distributions {
namespace {

struct BetaLogDensity {
  static constexpr auto signature = "beta_log_prob(Tensor concentration1, Tensor concentration0, Tensor x) -> Tensor";

  static double value(double a, double b, double x) {
    return x < 0 || x > 1 ? impossible : log_beta_term(a, b, Probability::shares(x), 1);
  }
  static constexpr std::tuple slopes{
      [](auto a, auto b, auto x) { return evaluate<BetaTermByShape<Probability>>(a, b, x); },
      [](auto a, auto b, auto x) { return evaluate<BetaTermByShape<OtherProbability>>(b, a, x); },
      [](auto a, auto b, auto x) { return quotient_minus(a - 1, x, quotient_minus(b - 1, 1 - x, 0)); }};
};

}  // namespace

Beta::Beta(const Operand& concentration1, const Operand& concentration0)
    : Distribution("Beta", {{"concentration1", concentration1, Constraint::positive},
                            {"concentration0", concentration0, Constraint::positive}}) {}

Tensor Beta::log_density(const Tensor& x) const { return evaluate<BetaLogDensity>(parameter(0), parameter(1), x); }

Tensor Beta::tail(const Tensor& x, Tail which) const {
  return IncompleteBeta{parameter(0), parameter(1), x, 1 - x, log_density(x) + log(x) + log1p(-x)}.tail(which);
}

Tensor Beta::draw(const Draws& draws) const {
  const Tensor first = draw_log_gamma(parameter(0), draws);
  return sigmoid(first - draw_log_gamma(parameter(1), draws));
}

Tensor Beta::wide_mean() const { return 1 / (1 + parameter(1) / parameter(0)); }

Tensor Beta::wide_variance() const {
  const Tensor a = parameter(0);
  const Tensor b = parameter(1);
  const Tensor total = a + b;
  return (a / total) * (b / total) / (total + 1);
}

}  // namespace backplane::distributions
