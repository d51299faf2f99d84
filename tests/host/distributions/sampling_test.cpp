// Draws are seeded, and have the right distributions and the right derivatives.
#include "host/distributions/families.hpp"
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(sampling)

namespace {

constexpr int64_t draw_count = 20000;

/// Kolmogorov's test at a hundred order statistics. A right sampler fails it for one seed in ten thousand.
void check_follows_cdf(const bp::Tensor& draws, const dist::Distribution& wanted) {
  const bp::Tensor points = bp::sort(draws)[0][bp::Slice(100, draw_count, 200)];
  const bp::Tensor found = bp::mean((bp::unsqueeze(draws, 1) <= points).to(bp::float64), 0);
  BOOST_TEST(bp::amax(bp::abs(found - wanted.cdf(points))).item() < 2.23 / std::sqrt(draw_count));
}

/// The mean along the first dim is within 4.5 standard errors of what is wanted.
void check_mean(const bp::Tensor& terms, const bp::Operand& wanted) {
  const bp::Tensor miss = bp::abs(bp::mean(terms, 0) - wanted);
  const bp::Tensor error = bp::std_dev(terms, 0) / std::sqrt(terms.size(0));
  BOOST_TEST(bp::all(miss <= 4.5 * error).item<bool>(), "missed by " << miss << " with an error of " << error);
}

bp::Tensor check_moments(const dist::Distribution& family, bp::Generator& random) {
  bp::Tensor draws = family.sample({draw_count}, random).to(bp::float64);
  check_mean(draws - family.mean(), 0);
  check_mean(bp::square(draws - family.mean()), family.variance());
  return draws;
}

}  // namespace

BOOST_AUTO_TEST_CASE(every_family_follows_its_cdf_and_has_its_moments) {
  bp::Generator random(1);
  const auto check = [&](const dist::Distribution& family) {
    check_follows_cdf(check_moments(family, random), family);
  };
  for (const auto& family : ordinary_families) {
    BOOST_TEST_CONTEXT(family.name) { check(*make_family(family.name, family.leaves())); }
  }
  for (const double size : {0.05, 1.0, 9.9, 10.0, 300.0, 1e15}) {
    BOOST_TEST_CONTEXT(size) {
      check(dist::Gamma(size, 2));
      check(dist::Poisson(size));
      check(dist::NegativeBinomial(size, 0.7));
    }
  }
  check(dist::Categorical(bp::tensor({1.0, 0.0, 5.0, 2.0})));
  check_follows_cdf(dist::StudentT(0.3).sample({draw_count}, random), dist::StudentT(0.3));
}

BOOST_AUTO_TEST_CASE(each_member_of_a_batch_has_its_own_draws) {
  bp::Generator random(2);
  const bp::Tensor weights = bp::tensor({{0.2, 1.0, 3.0}, {30.0, 2.0, 0.5}});
  check_moments(dist::Categorical(weights), random);
  check_moments(dist::Poisson(weights), random);
  check_moments(dist::Beta(2, weights), random);
  check_follows_cdf(check_moments(dist::Dirichlet(weights), random)[{bp::Slice(), 0, 1}], dist::Beta(1, 3.2));

  const bp::Tensor covariances = bp::tensor({{{2.0, -1.2}, {-1.2, 1.0}}, {{1.0, 0.5}, {0.5, 9.0}}});
  for (const bp::Tensor& covariance : {covariances, covariances[0]}) {
    const bp::Tensor loc = bp::tensor({{1.0, -2.0}, {0.0, 5.0}});
    const bp::Tensor centred = check_moments(dist::MultivariateNormal(loc, covariance), random) - loc;
    check_mean(bp::unsqueeze(centred, -1) * bp::unsqueeze(centred, -2), covariance);
  }
}

BOOST_AUTO_TEST_CASE(reparameterised_draws_follow_the_same_cdf) {
  bp::Generator random(6);
  for (const auto& family : ordinary_families) {
    const auto made = make_family(family.name, family.leaves());
    if (made->has_rsample()) check_follows_cdf(made->rsample({draw_count}, random), *made);
  }
}

BOOST_AUTO_TEST_CASE(a_seed_gives_reparameterised_gamma_draws_the_same_levels_for_every_shape) {
  const auto levels = [](double shape) {
    bp::Generator random(7);
    const dist::Gamma gamma(shape, 1);
    return gamma.sf(gamma.rsample({500}, random));
  };
  const bp::Tensor wanted = levels(1);
  for (const double shape : {0.02, 0.3, 0.99, 4.0, 1e3}) BOOST_TEST(is_close(levels(shape), wanted, 1e-12), shape);
  for (const double shape : {1e9, 1e13}) BOOST_TEST(is_close(levels(shape), wanted, 2e-14 * std::sqrt(shape)), shape);
}

BOOST_AUTO_TEST_CASE(a_seed_repeats_the_draws_and_only_rsample_records_them) {
  for (const auto& family : ordinary_families) {
    const auto made = make_family(family.name, family.leaves());
    bp::manual_seed(7);
    const bp::Tensor first = made->sample({50});
    BOOST_TEST(!first.requires_grad());
    BOOST_TEST(!is_close(made->sample({50}), first));
    bp::manual_seed(7);
    BOOST_TEST(is_close(made->sample({50}), first, 0));
    if (made->has_rsample()) BOOST_TEST(made->rsample().requires_grad());
  }
}

BOOST_AUTO_TEST_CASE(three_derivatives_of_a_gamma_draw_average_to_those_of_the_expectation) {
  bp::Generator random(3);
  const bp::Tensor shapes = bp::tensor({0.1, 0.7, 6.0});
  const bp::Tensor a = shapes.broadcast_to({1000, 3}).clone().requires_grad(true);
  // The expectation of log z is digamma(a).
  bp::Tensor derivative = bp::log(dist::Gamma(a, 1).rsample({}, random));
  for (int order = 1; order <= 3; ++order) {
    derivative = bp::grad(bp::sum(derivative), a, {.create_graph = true});
    check_mean(derivative, bp::polygamma(shapes, order));
  }
}

BOOST_AUTO_TEST_CASE(a_gamma_draw_keeps_its_level_as_the_shape_moves) {
  bp::Generator random(4);
  const bp::Tensor a = leaf({0.03, 0.03, 0.03, 0.3, 1.0, 2.5, 40.0, 1e4});
  const dist::Gamma gamma(a, 1.5);
  bp::Tensor derivative = gamma.cdf(gamma.rsample({}, random));
  for (int order = 1; order <= 3; ++order) {
    derivative = bp::grad(bp::sum(derivative), a, {.create_graph = true}) * a.detach();
    BOOST_TEST(is_close(derivative, bp::zeros({8}, bp::float64), 0, 1e-7));
  }
}

BOOST_AUTO_TEST_CASE(tiny_shapes_give_draws_within_the_support_and_finite_gradients) {
  bp::Generator random(5);
  for (const bp::DType dtype : {bp::float32, bp::float64}) {
    for (const double tiny : {1e-3, 1e-8, dtype == bp::float32 ? 1e-30 : 1e-200}) {
      const bp::Tensor a = bp::tensor({tiny, 3 * tiny}, dtype).requires_grad(true);
      const auto check = [&](const dist::Distribution& family) {
        const bp::Tensor draws = family.rsample({2000}, random);
        BOOST_TEST(bp::all(bp::isfinite(family.log_prob(draws))).item<bool>());
        BOOST_TEST(bp::all(bp::isfinite(bp::grad(bp::sum(bp::atan(draws)), a))).item<bool>());
        return draws.detach();
      };
      BOOST_TEST_CONTEXT(tiny) {
        check(dist::Gamma(a, 1));
        check(dist::StudentT(a));
        check_mean(check(dist::Beta(a[0], a[1])), 0.25);
        check_mean(check(dist::Dirichlet(a)), bp::tensor({0.25, 0.75}));
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
