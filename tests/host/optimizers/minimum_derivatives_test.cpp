#include <backplane/gradcheck.hpp>

#include "problems.hpp"

namespace {

/// Of data, a penalty and an upper bound, of which the first element holds.
bp::Tensor penalised_fit(const std::vector<bp::Tensor>& in, bool by_least_squares) {
  const bp::Tensor t = bp::linspace(0, 3, 4, bp::float64);
  const auto residuals = [&](const bp::Tensor& x) {
    return bp::cat({x[0] * bp::exp(-x[1] * t) + x[2] - in[0], in[1] * x});
  };
  const bp::Tensor start = bp::tensor({1.0, 0.5, 0.5});
  if (by_least_squares) return bp::least_squares(residuals, start, {.gradient_tolerance = 0, .upper = in[2]}).point;
  const auto loss = [&](const bp::Tensor& x) { return bp::sum(bp::square(residuals(x))); };
  return bp::lbfgs(loss, start, {.gradient_tolerance = 1e-14, .upper = in[2]}).point;
}

}  // namespace

BOOST_AUTO_TEST_CASE(gradcheck_passes_minima_to_second_order_by_captures_and_bounds) {
  const std::vector<bp::Tensor> inputs{bp::tensor({3.0, 1.6, 1.2, 0.7}), bp::scalar(0.2), bp::tensor({1.5, 9.0, 9.0})};
  for (const bool by_least_squares : {false, true}) {
    const auto fit = [=](const std::vector<bp::Tensor>& in) { return penalised_fit(in, by_least_squares); };
    BOOST_TEST(fit(inputs)[0].item() == 1.5);
    const bp::gradcheck::Result result = bp::gradcheck::check(fit, inputs);
    BOOST_TEST(result.passed(), result);
    BOOST_TEST((result.order == 2 && result.unjudged == 0), result);
  }
}

BOOST_AUTO_TEST_CASE(a_minimum_has_derivatives_of_any_order_in_both_modes) {
  // The minimum is at log(a).
  const auto minimum = [](const bp::Tensor& a) {
    return bp::lbfgs([&](const bp::Tensor& x) { return bp::exp(x) - a * x; }, bp::scalar(0.0)).point;
  };
  BOOST_TEST(bp::grad(minimum)(2.0) == 0.5, boost::test_tools::tolerance(1e-7));
  BOOST_TEST(bp::grad(bp::grad(minimum))(2.0) == -0.25, boost::test_tools::tolerance(1e-7));
  BOOST_TEST(bp::grad(bp::grad(bp::grad(minimum)))(2.0) == 0.25, boost::test_tools::tolerance(1e-7));
  BOOST_TEST(is_close(bp::jvp(minimum, 2.0, 1.0).tangent, 0.5, 1e-7));
}

BOOST_AUTO_TEST_CASE(a_point_that_bounds_hold_entirely_moves_only_with_them) {
  const bp::Tensor target = leaf({-3.0, 3.0});
  const bp::Tensor limit = leaf(1.0);
  const auto residuals = [&](const bp::Tensor& x) { return x - target; };
  const bp::Tensor point =
      bp::least_squares(residuals, bp::zeros({2}, bp::float64), {.lower = -limit, .upper = 2 * limit}).point;
  const std::vector<bp::Tensor> grads = bp::grad(bp::sum(point * bp::tensor({1.0, 10.0})), {target, limit});
  BOOST_TEST(is_close(grads[0], {0.0, 0.0}));
  BOOST_TEST(is_close(grads[1], 19.0));
}

BOOST_AUTO_TEST_CASE(a_minimum_that_captures_no_parameter_costs_no_further_call) {
  int64_t calls = 0;
  const auto function = [&](const bp::Tensor& x) { return ++calls, bp::cosh(x - 1); };
  const auto minimum = bp::lbfgs(function, leaf(0.0), {.lower = -1});
  BOOST_TEST((calls == minimum.evaluations && !minimum.point.requires_grad()));
  const auto fit = bp::least_squares(function, leaf(0.0), {.lower = -1});
  BOOST_TEST((calls == minimum.evaluations + fit.evaluations && !fit.point.requires_grad()));
}

BOOST_AUTO_TEST_CASE(a_point_that_has_not_converged_has_no_derivative) {
  const bp::Tensor a = leaf(3.0);
  const auto function = [&](const bp::Tensor& x) { return bp::cosh(x - a); };
  const bp::Tensor start = bp::scalar(0.0);
  CHECK_FAILS(bp::lbfgs(function, start, {.max_iterations = 1}).point.backward(), "lbfgs", "not converged", "used up");
  CHECK_FAILS(bp::least_squares(function, start, {.max_iterations = 1}).point.backward(), "least_squares",
              "not converged");
  const auto constant = [](const bp::Tensor& x) { return bp::cosh(x - 5); };
  CHECK_FAILS(bp::lbfgs(constant, start, {.max_iterations = 1, .upper = a}).point.backward(), "not converged");
}

BOOST_AUTO_TEST_CASE(a_minimum_with_a_singular_hessian_has_no_derivative) {
  const bp::Tensor a = leaf(3.0);
  const bp::Tensor start = bp::tensor({1.0, 2.5});
  const auto first_of_minimum = [&](const auto& function) { return bp::lbfgs(function, start).point[0]; };
  CHECK_FAILS(first_of_minimum([&](const bp::Tensor& x) { return bp::square(bp::sum(x) - a); }).backward(), "singular");
  CHECK_FAILS(first_of_minimum([&](const bp::Tensor& x) { return bp::square(x[0] * x[1] - a); }).backward(),
              "singular");
  CHECK_FAILS(first_of_minimum([&](const bp::Tensor& x) { return bp::sum(bp::pow(x - a, 4)); }).backward(), "singular");
  const auto product = [&](const bp::Tensor& x) { return x[0] * x[1] - a; };
  CHECK_FAILS(bp::least_squares(product, start).point[0].backward(), "singular", "rank 1 for 2");
}

BOOST_AUTO_TEST_CASE(derivatives_that_a_fit_lacks_are_errors_only_when_wanted) {
  const bp::Tensor data = leaf({3.0, 4.0, 5.0});
  const auto fit = bp::least_squares([&](const bp::Tensor& x) { return x - data; }, bp::scalar(0.0));
  CHECK_FAILS((fit.point + fit.standard_errors).backward(), "standard errors have no derivatives");
  const auto first_order = [&](const bp::Tensor& x) { return FirstOrderSquare::apply(x) - data; };
  const bp::Tensor point = bp::least_squares(first_order, bp::scalar(1.0)).point;
  BOOST_TEST(is_close(point, 2.0, 1e-10));
  CHECK_FAILS_AS(bp::grad(point, data), first_order_only);
}
