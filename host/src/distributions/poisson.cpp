#include <backplane/distributions/discrete.hpp>

#include "distributions/densities.hpp"
#include "distributions/draws.hpp"
#include "distributions/pointwise.hpp"
#include "distributions/stirling.hpp"
#include "distributions/tails.hpp"

namespace backplane::distributions {
namespace {

struct PoissonLogMass {
  static constexpr auto signature = "poisson_log_prob(Tensor rate, Tensor k) -> Tensor";

  static double value(double rate, double k) { return poisson_log_mass(rate, k); }
  static constexpr std::tuple slopes{[](auto rate, auto k) { return quotient_minus(k, rate, 1); }};
};

}  // namespace

double poisson_log_mass(double rate, double count) {
  if (!is_count(count)) return impossible;
  if (count < large_shape) return log_power(count, std::log(rate)) - rate - log_gamma(count + 1);
  const double peak = (-std::log(count) / 2) - half_log_two_pi - stirling_remainder(count);
  return peak - departure_of_product(count, rate, 1).deviance();
}

Poisson::Poisson(const Operand& rate) : Distribution("Poisson", {{"rate", rate, Constraint::not_negative}}) {}

Tensor Poisson::log_density(const Tensor& x) const { return evaluate<PoissonLogMass>(parameter(0), x); }

// There are at most x arrivals if the next one comes later than the rate.
Tensor Poisson::tail(const Tensor& x, Tail which) const {
  return gamma_tail(x + 1, parameter(0), {.upper = !which.upper, .log = which.log});
}

Tensor Poisson::draw(const Draws& draws) const { return draw_poisson(parameter(0), draws.shape, draws.generator); }

Tensor Poisson::wide_mean() const { return parameter(0); }

Tensor Poisson::wide_variance() const { return parameter(0); }

}  // namespace backplane::distributions
