#include <backplane/distributions/continuous.hpp>

#include "distributions/densities.hpp"
#include "distributions/draws.hpp"
#include "distributions/pointwise.hpp"
#include "distributions/stirling.hpp"
#include "distributions/tails.hpp"

namespace backplane::distributions {
namespace {

/// The log-density's derivative by the concentration: log(rate x) - digamma(a).
struct GammaByConcentration {
  static constexpr auto signature = "gamma_by_concentration(Tensor a, Tensor rate, Tensor x) -> Tensor";

  static double value(double a, double rate, double x) {
    return departure_of_product(a, rate, x).log_ratio() - digamma_gap(a);
  }
  static constexpr std::tuple slopes{[](auto a, auto, auto) { return -digamma_gap(a, 1) - (1 / a); },
                                     [](auto, auto rate, auto) { return 1 / rate; },
                                     [](auto, auto, auto x) { return 1 / x; }};
};

struct GammaLogDensity {
  static constexpr auto signature = "gamma_log_prob(Tensor concentration, Tensor rate, Tensor x) -> Tensor";

  static double value(double a, double rate, double x) {
    if (x < 0 || std::isinf(x)) return impossible;
    if (a < large_shape) return (a * std::log(rate)) + log_power(a - 1, std::log(x)) - (rate * x) - log_gamma(a);
    if (x == 0) return impossible;
    const double peak = (std::log(a) / 2) - half_log_two_pi - stirling_remainder(a);
    return peak - departure_of_product(a, rate, x).deviance() - std::log(x);
  }
  static constexpr std::tuple slopes{
      [](auto a, auto rate, auto x) { return evaluate<GammaByConcentration>(a, rate, x); },
      [](auto a, auto rate, auto x) { return quotient_minus(a, rate, x); },
      [](auto a, auto rate, auto x) { return quotient_minus(a - 1, x, rate); }};
};

}  // namespace

Tensor gamma_log_density(const Operand& concentration, const Operand& rate, const Operand& x) {
  return evaluate<GammaLogDensity>(concentration, rate, x);
}

double gamma_log_density(double concentration, double rate, double x) {
  return evaluate<GammaLogDensity>(concentration, rate, x);
}

Gamma::Gamma(const Operand& concentration, const Operand& rate)
    : Distribution("Gamma",
                   {{"concentration", concentration, Constraint::positive}, {"rate", rate, Constraint::positive}}) {}

Tensor Gamma::log_density(const Tensor& x) const { return gamma_log_density(parameter(0), parameter(1), x); }

Tensor Gamma::tail(const Tensor& x, Tail which) const {
  const Tensor a = parameter(0);
  return tail_with_rate(a, parameter(1), x, which, [&](const Tensor& z) { return gamma_tail(a, z, which); });
}

Tensor Gamma::draw(const Draws& draws) const { return exp(draw_log_gamma(parameter(0), draws) - log(parameter(1))); }

Tensor Gamma::wide_mean() const { return parameter(0) / parameter(1); }

Tensor Gamma::wide_variance() const { return wide_mean() / parameter(1); }

}  // namespace backplane::distributions
