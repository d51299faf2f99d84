// The families whose parameters are vectors: Categorical, Dirichlet and MultivariateNormal.
#include "host/distributions/families.hpp"
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(vectors)

BOOST_AUTO_TEST_CASE(categorical_normalises_its_rows_and_broadcasts_them_with_the_values) {
  const bp::Tensor weights = bp::tensor({{1.0, 3.0, 4.0}, {0.0, 9.0, 1.0}});
  const bp::Tensor values = bp::tensor({{0}, {1}, {2}, {3}, {-1}});
  for (const auto& choice : {dist::Categorical(weights), dist::Categorical::from_logits(bp::log(weights) + 5)}) {
    const bp::Tensor probs = bp::tensor({{0.125, 0.0}, {0.375, 0.9}, {0.5, 0.1}, {0.0, 0.0}, {0.0, 0.0}});
    const bp::Tensor below = bp::tensor({{0.125, 0.0}, {0.5, 0.9}, {1.0, 1.0}, {1.0, 1.0}, {0.0, 0.0}});
    BOOST_TEST(is_close(choice.log_prob(values), bp::log(probs)));
    BOOST_TEST(is_close(choice.cdf(values), below));
    BOOST_TEST(is_close(choice.sf(values), 1 - below));
    BOOST_TEST(is_close(choice.log_cdf(values), bp::log(below)));
    BOOST_TEST(is_close(choice.log_sf(values), bp::log(1 - below)));
    BOOST_TEST(is_close(choice.log_prob(bp::tensor({0.5, not_a_number})), {-inf, not_a_number}));
    BOOST_TEST(is_close(choice.mean(), {1.375, 1.1}));
    BOOST_TEST(is_close(choice.variance(), {0.484375, 0.09}));
  }
}

BOOST_AUTO_TEST_CASE(categorical_keeps_the_digits_of_nearly_certain_and_nearly_impossible_classes) {
  const bp::Tensor logits = leaf({800.0, 750.0, -800.0, -inf});
  const auto choice = dist::Categorical::from_logits(logits);
  const double rare = std::exp(-50);
  BOOST_TEST(is_close(choice.log_prob(bp::arange(4)), {-rare, -50.0, -1600.0, -inf}));
  BOOST_TEST(is_close(choice.log_sf(1), -1600));
  BOOST_TEST(is_close(bp::grad(choice.log_prob(0), logits), {rare, -rare, 0.0, 0.0}));
  BOOST_TEST(is_close(bp::grad(bp::sum(choice.log_prob(bp::tensor({2, 3}))), logits), {-1.0, -rare, 1.0, 0.0}));

  const bp::Tensor probs = leaf({0, 1});
  BOOST_TEST(is_close(bp::grad(bp::sum(dist::Categorical(probs).log_prob(bp::arange(2))), probs), {-1, 0}));
}

BOOST_AUTO_TEST_CASE(dirichlet_has_the_usual_density_and_gradients) {
  const bp::Tensor a = leaf({{0.5, 2.0, 3.5}, {1.0, 14.0, 0.1}});
  const bp::Tensor x = leaf({0.1, 0.7, 0.2});
  const bp::Tensor usual = bp::sum((a - 1) * bp::log(x) - bp::lgamma(a), -1) + bp::lgamma(bp::sum(a, -1));
  const bp::Tensor ours = dist::Dirichlet(a).log_prob(x);
  BOOST_TEST(is_close(ours, usual));
  const Arguments wanted = bp::grad(bp::sum(usual), {a, x});
  const Arguments got = bp::grad(bp::sum(ours), {a, x});
  BOOST_TEST(is_close(got[0], wanted[0]));
  BOOST_TEST(is_close(got[1], wanted[1]));
}

BOOST_AUTO_TEST_CASE(dirichlet_of_two_huge_concentrations_is_the_beta_distribution) {
  const bp::Tensor a = leaf({1e12, 3e12});
  const double x = 0.25 + 0x1p-22;
  const bp::Tensor ours = dist::Dirichlet(a).log_prob(bp::tensor({x, 1 - x}));
  const dist::Beta beta(a[0], a[1]);
  BOOST_TEST(is_close(ours, beta.log_prob(x)));
  BOOST_TEST(is_close(bp::grad(ours, a), bp::grad(beta.log_prob(x), a), 1e-9));
  BOOST_TEST(is_close(dist::Dirichlet(bp::tensor({1e20, 1.0})).variance(), {1e-40, 1e-40}));
}

BOOST_AUTO_TEST_CASE(what_is_off_the_simplex_is_impossible_and_has_no_gradient) {
  const bp::Tensor a = leaf({1, 2, 3});
  const bp::Tensor x =
      bp::tensor({{0.0, 0.5, 0.5}, {0.5, 0.0, 0.5}, {0.5, 0.4, 0.2}, {-0.5, 1.0, 0.5}, {0.2, inf, 0.1}});
  const bp::Tensor result = dist::Dirichlet(a).log_prob(x);
  BOOST_TEST(is_close(result, {std::log(7.5), -inf, -inf, -inf, -inf}));
  BOOST_TEST(is_close(bp::grad(bp::sum(result[bp::Slice(1)]), a), {0, 0, 0}));
}

BOOST_AUTO_TEST_CASE(the_three_forms_of_a_multivariate_normal_have_the_usual_density) {
  const bp::Tensor loc = bp::tensor({1.0, -2.0, 0.5});
  const bp::Tensor factors = bp::tensor(
      {{{2.0, 0.0, 0.0}, {0.5, 1.0, 0.0}, {-1.0, 0.3, 0.7}}, {{0.1, 0.0, 0.0}, {3.0, 4.0, 0.0}, {0.0, -2.0, 1.0}}});
  bp::Generator random(1);
  const bp::Tensor x = bp::randn({4, 2, 3}, bp::float64, random);
  for (const bp::Tensor& factor : {factors, factors[0]}) {
    const bp::Tensor covariance = bp::matmul(factor, factor.T());
    const bp::Tensor precision = bp::inv(covariance);
    const bp::Tensor distance = bp::sum(bp::unsqueeze(x - loc, -1) * precision * bp::unsqueeze(x - loc, -2), {-2, -1});
    const bp::Tensor usual = -(distance + bp::log(bp::det(2 * std::numbers::pi * covariance))) / 2;
    for (const auto& normal :
         {dist::MultivariateNormal(loc, covariance), dist::MultivariateNormal::from_precision_matrix(loc, precision),
          dist::MultivariateNormal::from_scale_tril(loc, factor)}) {
      BOOST_TEST(is_close(normal.log_prob(x), usual));
      BOOST_TEST(is_close(normal.scale_tril(), factor, 1e-12, 1e-13));
      BOOST_TEST(is_close(normal.covariance_matrix(), covariance, 1e-12, 1e-13));
      BOOST_TEST(is_close(normal.precision_matrix(), precision, 1e-12, 1e-13));
      BOOST_TEST(is_close(normal.variance(), bp::diagonal(covariance, 0, -2, -1)));
    }
  }
}

BOOST_AUTO_TEST_CASE(an_infinite_vector_spoils_no_gradient) {
  const bp::Tensor loc = leaf(0);
  const bp::Tensor result = dist::MultivariateNormal(loc, bp::eye(2)).log_prob(bp::tensor({{1.0, 2.0}, {inf, 0.0}}));
  BOOST_TEST(result[1].item() == -inf);
  BOOST_TEST(is_close(bp::grad(bp::sum(result), loc), 3));
}

BOOST_AUTO_TEST_CASE(invalid_vectors_and_matrices_are_refused_by_name) {
  using Normal = dist::MultivariateNormal;
  const bp::Tensor indefinite = bp::tensor({{1.0, 2.0}, {2.0, 1.0}});
  CHECK_FAILS(Normal(0, indefinite), "MultivariateNormal: covariance_matrix must be positive definite");
  CHECK_FAILS(Normal::from_precision_matrix(0, indefinite), "precision_matrix must be positive definite");
  CHECK_FAILS(Normal(0, bp::tensor({{1.0, 0.0}, {0.5, 1.0}})), "covariance_matrix must be symmetric");
  CHECK_FAILS(Normal::from_scale_tril(0, indefinite), "scale_tril must be lower triangular");
  CHECK_FAILS(Normal::from_scale_tril(0, -bp::eye(2)), "scale_tril must have a positive diagonal");
  CHECK_FAILS(Normal(0, bp::ones({2, 3})), "covariance_matrix must be square", "[2, 3]");
  CHECK_FAILS(Normal(bp::ones({3}), bp::eye(2)), "loc is [3]", "[2, 2]");
  CHECK_FAILS(Normal(0, bp::eye(2)).log_prob(bp::ones({3})), "value must end in the event shape [2], but is [3]");
  CHECK_FAILS(Normal(0, bp::eye(2)).cdf(bp::ones({2})), "MultivariateNormal: has no cdf");
  CHECK_FAILS(dist::Dirichlet(2), "Dirichlet: concentration must have at least one element");
  CHECK_FAILS(dist::Dirichlet(bp::tensor({1.0, 0.0})), "Dirichlet: concentration must be finite and positive");
  CHECK_FAILS(dist::Categorical(bp::tensor({1.0, -1.0})), "Categorical: probs must be finite and not negative");
  CHECK_FAILS(dist::Categorical(bp::zeros({2})), "Categorical: probs must have a positive element");
  CHECK_FAILS(dist::Categorical::from_logits(bp::tensor({-inf, -inf})), "Categorical: logits must have a finite");
}

BOOST_AUTO_TEST_SUITE_END()
