#include <backplane/distributions/continuous.hpp>

#include "distributions/draws.hpp"
#include "distributions/pointwise.hpp"
#include "distributions/stirling.hpp"
#include "distributions/tails.hpp"

namespace backplane::distributions {
namespace {

struct ExponentialLogDensity {
  static constexpr auto signature = "exponential_log_prob(Tensor rate, Tensor x) -> Tensor";

  static double value(double rate, double x) { return x < 0 ? impossible : std::log(rate) - (rate * x); }
  static constexpr std::tuple slopes{[](auto rate, auto x) { return (1 / rate) - x; },
                                     [](auto rate, auto) { return -rate; }};
};

}  // namespace

Exponential::Exponential(const Operand& rate) : Distribution("Exponential", {{"rate", rate, Constraint::positive}}) {}

Tensor Exponential::log_density(const Tensor& x) const { return evaluate<ExponentialLogDensity>(parameter(0), x); }

Tensor Exponential::tail(const Tensor& x, Tail which) const {
  if (which.log && !which.upper) {
    return tail_with_rate(scalar(1.0), parameter(0), x, which, [](const Tensor& z) {
      const Tensor lower = -expm1(-z);
      return log_of_tail(lower, exp(-z), lower == 0);
    });
  }
  const Tensor log_upper = -parameter(0) * x;
  if (which.upper) return which.log ? log_upper : exp(log_upper);
  return -expm1(log_upper);
}

Tensor Exponential::icdf(const Operand& probability) const {
  return invert(probability, [&](const Tensor& level) { return -log1p(-level) / parameter(0); });
}

Tensor Exponential::draw(const Draws& draws) const {
  return draw_exponential(draws.shape, draws.generator) / parameter(0);
}

Tensor Exponential::wide_mean() const { return 1 / parameter(0); }

Tensor Exponential::wide_variance() const { return square(wide_mean()); }

}  // namespace backplane::distributions
