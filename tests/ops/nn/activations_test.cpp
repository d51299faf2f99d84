#include <numbers>

#include "definitions.hpp"
#include "support/accuracy.hpp"

namespace {

using bp::testing::UnaryCase;

auto logistic(auto x) { return 1 / (1 + std::exp(-x)); }
auto logistic_slope(auto x) { return logistic(x) * logistic(-x); }
auto exact_softplus(auto x) { return x > 0 ? x + std::log1p(std::exp(-x)) : std::log1p(std::exp(x)); }
auto normal_cdf(auto x) { return std::erfc(-x / std::numbers::sqrt2_v<decltype(x)>) / 2; }
auto normal_density(auto x) { return std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi_v<decltype(x)>); }
auto ramp(auto x) { return std::clamp<decltype(x)>(x + 3, 0, 6) / 6; }
auto gelu_scale(auto x) { return std::sqrt(8 / std::numbers::pi_v<decltype(x)>); }
auto gelu_logit(auto x) { return gelu_scale(x) * (x + 0.044715 * x * x * x); }

/// x * gate, which tends to 0 as x goes to -infinity.
auto times_gate(auto x, auto gate) { return gate == 0 ? -gate : x * gate; }

const std::vector<UnaryCase>& activation_cases() {
  static const std::vector<UnaryCase> cases{
      {"relu", [](auto x) { return x <= 0 ? 0 : x; }, [](auto x) { return x > 0 ? decltype(x){1} : 0; }},
      {"leaky_relu", [](auto x) { return x > 0 ? x : x / 100; }, [](auto x) { return x > 0 ? decltype(x){1} : 0.01; }},
      {"elu", [](auto x) { return x > 0 ? x : std::expm1(x); }, [](auto x) { return x > 0 ? 1 : std::exp(x); }},
      {"softplus", [](auto x) { return exact_softplus(x); }, [](auto x) { return logistic(x); }},
      {"log_sigmoid", [](auto x) { return -exact_softplus(-x); }, [](auto x) { return logistic(-x); }},
      {"silu", [](auto x) { return times_gate(x, logistic(x)); },
       [](auto x) { return logistic(x) + x * logistic_slope(x); }},
      {"mish", [](auto x) { return times_gate(x, std::tanh(exact_softplus(x))); },
       [](auto x) {
         return std::tanh(exact_softplus(x)) + x * logistic(x) * std::pow(std::cosh(exact_softplus(x)), -2);
       }},
      {"hardsigmoid", [](auto x) { return ramp(x); }, [](auto x) { return std::abs(x) < 3 ? decltype(x){1} / 6 : 0; }},
      {"hardswish", [](auto x) { return times_gate(x, ramp(x)); },
       [](auto x) { return std::abs(x) < 3 ? x / 3 + 0.5 : ramp(x); }},
      {"gelu", [](auto x) { return times_gate(x, normal_cdf(x)); },
       [](auto x) { return normal_cdf(x) + x * normal_density(x); }},
      {"gelu with tanh", [](auto x) { return times_gate(x, logistic(gelu_logit(x))); },
       [](auto x) {
         return logistic(gelu_logit(x)) +
                x * logistic_slope(gelu_logit(x)) * gelu_scale(x) * (1 + 3 * x * x * 0.044715);
       },
       [](const bp::Tensor& x) { return bp::gelu(x, "tanh"); }},
  };
  return cases;
}

}  // namespace

BOOST_AUTO_TEST_CASE(activations_are_accurate_over_the_whole_range) {
  for (const UnaryCase& tested : activation_cases()) check_values(tested);
}

BOOST_AUTO_TEST_CASE(activation_gradients_are_accurate_in_the_tails) {
  for (const UnaryCase& tested : activation_cases()) check_slopes(tested);
}

BOOST_AUTO_TEST_CASE(activations_have_finite_derivatives_where_their_branches_overflow) {
  for (const UnaryCase& tested : activation_cases()) {
    BOOST_TEST_INFO_SCOPE(tested.name);
    const bp::Tensor x = bp::tensor({-INFINITY, -1e30F, 1e30F, INFINITY}).requires_grad(true);
    const bp::Tensor upstream = bp::ones_like(x).requires_grad(true);
    tested.apply(x).backward(upstream, {.create_graph = true});
    const bp::Tensor slope = x.grad();
    x.clear_grad();
    slope.backward(bp::ones_like(x));
    BOOST_TEST(is_close(bp::isfinite(slope), {true, true, true, true}));
    if (x.grad().defined()) BOOST_TEST(is_close(x.grad(), {0, 0, 0, 0}));
  }
}

BOOST_AUTO_TEST_CASE(relu_keeps_its_result_and_not_its_input) {
  const bp::Tensor x = leaf({-1.0, 2.0});
  const bp::Tensor input = x * 1;
  const bp::Tensor y = bp::relu(input);
  input.detach().copy_from(bp::scalar(7.0));
  y.backward(bp::ones_like(y));
  BOOST_TEST(is_close(x.grad(), {0, 1}));
}

BOOST_AUTO_TEST_CASE(relu_keeps_integers_and_refuses_bools) {
  BOOST_TEST(is_close(bp::relu(bp::tensor({-3, 0, 4})), bp::tensor({0, 0, 4})));
  CHECK_FAILS(bp::relu(bp::tensor({true})), "relu", "bool");
}

BOOST_AUTO_TEST_CASE(gelu_names_the_approximations_that_it_has) {
  CHECK_FAILS(bp::gelu(bp::tensor({1.0}), "cubic"), "gelu", "\"none\" or \"tanh\"", "cubic");
}

BOOST_AUTO_TEST_CASE(prelu_matches_its_definition_on_large_inputs) {
  const auto definition = [](const Inputs& in) {
    return bp::relu(in[0]) - bp::reshape(in[1], {-1, 1}) * bp::relu(-in[0]);
  };
  for (const bp::Shape& shape : {bp::Shape{9, 33, 301}, bp::Shape{3000, 33, 1}}) {
    for (const int64_t slopes : {33, 1}) {
      check_against_definition([](const Inputs& in) { return bp::prelu(in[0], in[1]); }, definition, {shape, {slopes}});
    }
  }
}

BOOST_AUTO_TEST_CASE(glu_matches_its_definition_on_large_inputs) {
  for (const int64_t dim : {0, 1, 2}) {
    const auto definition = [&](const Inputs& in) {
      const int64_t half = in[0].size(dim) / 2;
      return bp::slice(in[0], dim, 0, half) * bp::sigmoid(bp::slice(in[0], dim, half));
    };
    check_against_definition([&](const Inputs& in) { return bp::glu(in[0], dim); }, definition, {{50, 62, 38}});
  }
}

BOOST_AUTO_TEST_CASE(prelu_and_glu_say_what_they_refuse) {
  const bp::Tensor x = bp::ones({2, 3});
  CHECK_FAILS(bp::prelu(x, bp::ones({2})), "prelu: weight must have one element, or be [3]", "but is [2]");
  CHECK_FAILS(bp::glu(x), "glu: the size of dim -1 must be even, but x is [2, 3]");
}
