// gradcheck passes densities, tails and draws, to second order.
#include <backplane/gradcheck.hpp>

#include "host/distributions/families.hpp"
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(against_differences)

namespace {

void check_twice(const std::function<bp::Tensor(const Arguments&)>& function, const Arguments& inputs) {
  const bp::gradcheck::Result result = bp::gradcheck::check(function, inputs);
  BOOST_TEST(result.passed(), result);
  BOOST_TEST(result.order == 2, result);
}

}  // namespace

BOOST_AUTO_TEST_CASE(densities_and_tails_pass) {
  for (const auto& family : ordinary_families) {
    const auto made = make_family(family.name, family.leaves());
    const bp::Tensor values = bp::tensor(family.values);
    for (const auto& each : functions_of_a_value) {
      Arguments inputs = family.leaves();
      // Bernoulli's log_sf at 1 is -inf, of which there are no differences.
      inputs.push_back(
          values[bp::isfinite(std::invoke(each.second, *made, values))].requires_grad(made->has_rsample()));
      BOOST_TEST_CONTEXT(family.name << ' ' << each.first) {
        check_twice([&](const Arguments& in) { return call_family(family.name, each.first, in); }, inputs);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(far_tails_pass) {
  const auto check = [](const char* family, const char* function, const Arguments& inputs) {
    BOOST_TEST_CONTEXT(family << ' ' << function) {
      check_twice([&](const Arguments& in) { return call_family(family, function, in); }, inputs);
    }
  };
  check("Gamma", "log_sf", {leaf(30), leaf(2), leaf({10, 900})});
  check("Gamma", "log_cdf", {leaf(300), leaf(2), leaf({1, 140})});
  check("Beta", "log_sf", {leaf(20), leaf(900), leaf({0.02, 0.7})});
  check("StudentT", "log_cdf", {leaf(2e4), leaf(0), leaf(1), leaf({-50, -4, 1})});
}

BOOST_AUTO_TEST_CASE(families_of_vectors_pass) {
  const bp::Tensor weights = leaf({{0.4, 9.0, 1.1}, {12.0, 20.0, 2.5}});
  const bp::Tensor classes = bp::tensor({{0}, {1}});
  for (const auto& each : functions_of_a_value) {
    check_twice([&](const Arguments& in) { return std::invoke(each.second, dist::Categorical(in[0]), classes); },
                {weights});
    check_twice(
        [&](const Arguments& in) { return std::invoke(each.second, dist::Categorical::from_logits(in[0]), classes); },
        {weights});
  }
  const bp::Tensor x = leaf({0.3, -0.5, 1.0});
  check_twice([](const Arguments& in) { return dist::Dirichlet(in[0]).log_prob(bp::softmax(in[1])); }, {weights, x});

  const auto both = [](const dist::MultivariateNormal& normal, const bp::Tensor& at) {
    bp::Generator random(1);
    return normal.log_prob(at) + normal.rsample({}, random);
  };
  const Arguments inputs{leaf({1, -1}), leaf({{2.0, 0.3}, {-0.6, 1.0}}), leaf({0.3, 0.5})};
  using Normal = dist::MultivariateNormal;
  check_twice([&](const Arguments& in) { return both(Normal(in[0], in[1] + in[1].T()), in[2]); }, inputs);
  check_twice([&](const Arguments& in) { return both(Normal::from_precision_matrix(in[0], in[1] + in[1].T()), in[2]); },
              inputs);
  check_twice([&](const Arguments& in) { return both(Normal::from_scale_tril(in[0], bp::tril(in[1])), in[2]); },
              inputs);
}

BOOST_AUTO_TEST_CASE(reparameterised_draws_pass) {
  for (const auto& family : ordinary_families) {
    if (!make_family(family.name, family.leaves())->has_rsample()) continue;
    BOOST_TEST_CONTEXT(family.name) {
      check_twice([&](const Arguments& in) { return make_family(family.name, in)->rsample({3}); }, family.leaves());
    }
  }
  check_twice([](const Arguments& in) { return bp::log(dist::Gamma(in[0], 1).rsample()); },
              {leaf({0.02, 0.02, 0.02, 300.0, 1e13})});
  check_twice([](const Arguments& in) { return dist::Dirichlet(in[0]).rsample({2}); }, {leaf({0.3, 1.0, 7.0})});
}

BOOST_AUTO_TEST_CASE(forward_mode_agrees_with_the_backward) {
  const auto f = [](const bp::Tensor& a) {
    bp::Generator random(1);
    const dist::Gamma gamma(a, 2);
    return gamma.log_prob(gamma.rsample({}, random)) + gamma.log_sf(400) + dist::StudentT(a).cdf(0.01);
  };
  const bp::Tensor a = bp::tensor(2.5);
  const auto [value, tangent] = bp::jvp(f, a, bp::tensor(1.0));
  BOOST_TEST(is_close(tangent, bp::grad(f)(a)));
}

BOOST_AUTO_TEST_SUITE_END()
