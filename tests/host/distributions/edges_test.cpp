// The ends of the support, what lies outside it, and parameters that make a distribution certain.
#include <numbers>

#include "host/distributions/families.hpp"
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(edges)

BOOST_AUTO_TEST_CASE(values_outside_the_support_are_impossible) {
  const bp::Tensor negative = bp::tensor({-inf, -1.0, -1e-300, inf});
  const bp::Tensor none = bp::full({4}, -inf, bp::float64);
  for (const auto& family : ordinary_families) {
    if (family.name == "Normal" || family.name == "StudentT") continue;
    const auto made = make_family(family.name, family.leaves());
    BOOST_TEST(is_close(made->log_prob(negative), none), family.name);
    BOOST_TEST(is_close(made->cdf(negative), {0, 0, 0, 1}), family.name);
    BOOST_TEST(is_close(made->log_sf(negative), {0.0, 0.0, 0.0, -inf}), family.name);
    if (made->has_rsample()) continue;
    BOOST_TEST(made->log_prob(0.5).item() == -inf, family.name);
    BOOST_TEST(is_close(made->cdf(0.5), made->cdf(0)), family.name);
  }
  BOOST_TEST(dist::Beta(2, 3).log_prob(1.5).item() == -inf);
  BOOST_TEST(dist::Bernoulli(0.3).log_prob(2).item() == -inf);
  BOOST_TEST(dist::LogNormal(0, 1).log_prob(0).item() == -inf);
}

BOOST_AUTO_TEST_CASE(nan_is_passed_on) {
  for (const auto& family : ordinary_families) {
    for (const auto& [name, function] : functions_of_a_value) {
      const bp::Tensor result = std::invoke(function, *make_family(family.name, family.leaves()), not_a_number);
      BOOST_TEST(std::isnan(result.item()), family.name << ' ' << name);
    }
  }
}

BOOST_AUTO_TEST_CASE(impossible_elements_spoil_no_first_or_second_derivative_of_the_others) {
  for (const auto& family : ordinary_families) {
    const bool is_bounded = family.name != "Normal" && family.name != "StudentT";
    const bp::Tensor inside = bp::tensor(family.values);
    const bp::Tensor mixed = bp::cat({inside, bp::tensor({-inf, inf, is_bounded ? -1 : inf})});
    for (const auto& each : functions_of_a_value) {
      const auto derivatives = [&](const bp::Tensor& x) {
        const Arguments leaves = family.leaves();
        const bp::Tensor total = bp::sum(std::invoke(each.second, *make_family(family.name, leaves), x));
        const bp::Tensor fused = bp::stack(bp::grad(total, leaves, {.retain_graph = true}));
        const bp::Tensor first = bp::stack(bp::grad(total, leaves, {.create_graph = true}));
        return bp::cat({fused, first, bp::stack(bp::grad(bp::sum(first), leaves, {.allow_unused = true}))});
      };
      BOOST_TEST_INFO(family.name << ' ' << each.first);
      const bp::Tensor wanted = derivatives(inside);
      BOOST_TEST(bp::all(bp::isfinite(wanted)).item<bool>(), family.name << ' ' << each.first);
      BOOST_TEST(is_close(derivatives(mixed), wanted), family.name << ' ' << each.first);
    }
  }
}

BOOST_AUTO_TEST_CASE(tails_outlast_the_underflow_of_the_rate_times_the_value) {
  const double log_product = 2 * std::log(1e-200);
  BOOST_TEST(is_close(dist::Exponential(1e-200).log_cdf(1e-200), bp::scalar(log_product)));
  BOOST_TEST(is_close(dist::Gamma(2, 1e-200).log_cdf(1e-200), bp::scalar((2 * log_product) - std::log(2))));

  const dist::Gamma vague(0.001, 1e-200);
  const double lower = std::exp(0.001 * log_product) / std::tgamma(1.001);
  BOOST_TEST(is_close(vague.cdf(1e-200), bp::scalar(lower)));
  BOOST_TEST(is_close(vague.sf(1e-200), bp::scalar(1 - lower)));
  BOOST_TEST(is_close(vague.log_sf(1e-200), bp::scalar(std::log1p(-lower))));
  // As the shape a vanishes, the upper tail tends to a times the exponential integral.
  BOOST_TEST(is_close(dist::Gamma(1e-30, 1e-200).sf(1e-200) * 1e30, bp::scalar(-log_product - std::numbers::egamma)));

  const auto of_exponential = [](const bp::Tensor& rate) { return dist::Exponential(rate).log_cdf(1e-200); };
  const auto of_gamma = [](const bp::Tensor& rate) { return dist::Gamma(3, rate).log_cdf(1e-200); };
  BOOST_TEST(is_close(bp::hessian(of_exponential)(bp::scalar(2.0)), bp::scalar(-0.25)));
  BOOST_TEST(is_close(bp::hessian(of_gamma)(bp::scalar(2.0)), bp::scalar(-0.75)));
}

BOOST_AUTO_TEST_CASE(moments_share_no_memory_with_a_parameter) {
  const bp::Tensor rate = bp::tensor({1.0, 2.0});
  const dist::Poisson counts(rate);
  BOOST_TEST(counts.mean().data<double>() != rate.data<double>());
  BOOST_TEST(counts.variance().data<double>() != rate.data<double>());
}

BOOST_AUTO_TEST_CASE(densities_take_their_limits_at_the_ends_of_the_support) {
  const bp::Tensor shapes = bp::tensor({0.5, 1.0, 2.0, 50.0});
  BOOST_TEST(is_close(dist::Gamma(shapes, 3).log_prob(0), {inf, std::log(3), -inf, -inf}));
  BOOST_TEST(is_close(dist::Beta(shapes, 30).log_prob(0), {inf, std::log(30), -inf, -inf}));
  BOOST_TEST(is_close(dist::Beta(30, shapes).log_prob(1), {inf, std::log(30), -inf, -inf}));

  const bp::Tensor rate = leaf(3);
  const bp::Tensor zero = leaf(0);
  for (const bp::Tensor& result : {dist::Gamma(1, rate).log_prob(zero), dist::Exponential(rate).log_prob(zero)}) {
    const Arguments first = bp::grad(result, {rate, zero}, {.create_graph = true});
    BOOST_TEST(is_close(bp::stack(first), {1.0 / 3, -3.0}));
    BOOST_TEST(is_close(bp::stack(bp::grad(first[1], {rate, zero}, {.allow_unused = true})), {-1, 0}));
  }
  BOOST_TEST(is_close(bp::stack(bp::grad(dist::Beta(1, rate).log_prob(zero), {rate, zero})), {1.0 / 3, -2.0}));
}

BOOST_AUTO_TEST_CASE(a_certain_outcome_has_its_slope_and_an_impossible_one_has_none) {
  const bp::Tensor probs = leaf({0, 0, 1, 1});
  const bp::Tensor of_probs = dist::Bernoulli(probs).log_prob(bp::tensor({0, 1, 0, 1}));
  BOOST_TEST(is_close(of_probs, {0.0, -inf, -inf, 0.0}));
  BOOST_TEST(is_close(bp::grad(bp::sum(of_probs), probs), {-1, 0, 0, 1}));
  BOOST_TEST(is_close(dist::Bernoulli::from_logits(bp::tensor({-inf, inf})).log_prob(1), {-inf, 0.0}));

  const bp::Tensor zero = leaf(0);
  const bp::Tensor counts = bp::tensor({0, 1, 40});
  const auto check_always_zero = [&](const dist::Distribution& certain, double slope) {
    BOOST_TEST(is_close(certain.log_prob(counts), {0.0, -inf, -inf}));
    BOOST_TEST(is_close(certain.cdf(counts), {1, 1, 1}));
    BOOST_TEST(is_close(certain.log_sf(counts), {-inf, -inf, -inf}));
    BOOST_TEST(is_close(bp::grad(bp::sum(certain.log_prob(counts)), zero), slope));
    BOOST_TEST(is_close(bp::grad(bp::sum(certain.cdf(counts)), zero), slope));
    BOOST_TEST(is_close(bp::grad(bp::sum(certain.log_sf(counts)), zero), 0));
    BOOST_TEST(is_close(certain.sample({2}), {0, 0}));
  };
  check_always_zero(dist::Poisson(zero), -1);
  check_always_zero(dist::NegativeBinomial(2.5, zero), -2.5);
}

BOOST_AUTO_TEST_CASE(icdf_inverts_cdf_and_ends_where_the_support_does) {
  const bp::Tensor rate = leaf(2);
  const bp::Tensor levels = bp::tensor({0.0, 1e-200, 0.3, 1.0});
  const auto check = [&](const auto& family, double low) {
    const bp::Tensor quantiles = family.icdf(levels);
    BOOST_TEST(is_close(family.cdf(quantiles), levels, 1e-11));
    BOOST_TEST(quantiles[0].item() == low);
    BOOST_TEST(std::isfinite(bp::grad(quantiles[2], rate).item()));
  };
  check(dist::Normal(1, rate), -inf);
  check(dist::LogNormal(1, rate), 0);
  check(dist::Exponential(rate), 0);
  CHECK_FAILS(dist::Normal(0, 1).icdf(1.5), "Normal: probability must be from 0 to 1, but is 1.5");
}

BOOST_AUTO_TEST_SUITE_END()
