#include <backplane/distributions/multivariate.hpp>
#include <backplane/ops.hpp>

#include "distributions/densities.hpp"
#include "distributions/draws.hpp"

namespace backplane::distributions {

Dirichlet::Dirichlet(const Operand& concentration)
    : Distribution("Dirichlet", {{"concentration", concentration, Constraint::positive, 1}}) {
  require(given(0).rank() > 0 && given(0).size(-1) > 0,
          "Dirichlet: concentration must have at least one element along its last dim, but is ", given(0).shape());
  set_event_size(given(0).size(-1));
}

// It is the density of independent gammas, given that their sum is 1. With the total concentration as their rate, each
// is near its peak, so no large terms cancel.
Tensor Dirichlet::log_density(const Tensor& x) const {
  const Tensor a = parameter(0);
  const Tensor total = sum(a, -1, true);
  const Tensor given_sum = sum(gamma_log_density(a, total, x), -1, true) - gamma_log_density(total, total, 1);

  const Tensor excess = sum(x.to(float64), -1, true) - 1;
  const Tensor miss = abs(excess.detach());
  const bool is_single = x.dtype() == float32;
  const Tensor is_outside = (miss > (is_single ? 1e-5 : 1e-6)) | any(x < 0, -1, true);
  // This term gives the usual formula off the simplex, and so its usual gradient. But a large total would magnify the
  // mere rounding of the shares, so an excess of that size counts as 0.
  const Tensor rounding = where(miss < (is_single ? 1e-6 : 2e-15), excess.detach(), 0);
  const Tensor result = given_sum + total * where(is_outside, 0, excess - rounding);
  return squeeze(where(is_outside, -infinity, where(isinf(result), result.detach(), result)), -1);
}

Tensor Dirichlet::draw(const Draws& draws) const { return softmax(draw_log_gamma(parameter(0), draws)); }

Tensor Dirichlet::wide_mean() const {
  const Tensor a = parameter(0);
  return a / sum(a, -1, true);
}

Tensor Dirichlet::wide_variance() const {
  const Tensor a = parameter(0);
  const Tensor total = sum(a, -1, true);
  // Taking a concentration that is most of the total from it would lose the digits of the others.
  const Tensor is_most = 2 * a > total;
  const Tensor others = where(is_most, sum(where(is_most, 0, a), -1, true), total - a);
  return (a / total) * (others / total) / (total + 1);
}

}  // namespace backplane::distributions
