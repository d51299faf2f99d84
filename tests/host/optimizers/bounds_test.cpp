#include <backplane/ad.hpp>

#include "problems.hpp"

BOOST_AUTO_TEST_CASE(lbfgs_finds_which_of_many_bounds_hold_and_never_looks_beyond) {
  const Regression problem(120, 60);
  const auto loss = [&](const bp::Tensor& x) {
    BOOST_REQUIRE(bp::all((x >= 0) * (x <= 0.7)).item<bool>());
    return problem.loss(x);
  };
  const auto minimum = bp::lbfgs(loss, bp::full({60}, 5.0, bp::float64), {.lower = 0, .upper = 0.7});
  BOOST_TEST(minimum.converged());
  BOOST_TEST(problem.projected_slope(minimum.point, 0, 0.7) < 1e-7);
  BOOST_TEST(bp::sum(minimum.point == 0).item() > 10);
  BOOST_TEST(bp::sum(minimum.point == 0.7).item() > 5);
  BOOST_TEST(minimum.evaluations < 80);
}

BOOST_AUTO_TEST_CASE(least_squares_finds_which_of_many_bounds_hold_and_never_looks_beyond) {
  const Regression problem(60, 30);
  const auto residuals = [&](const bp::Tensor& x) {
    BOOST_REQUIRE(bp::all((x >= 0) * (x <= 0.7)).item<bool>());
    return problem.residuals(x);
  };
  const auto fit = bp::least_squares(residuals, bp::full({30}, 5.0, bp::float64), {.lower = 0, .upper = 0.7});
  BOOST_TEST(fit.converged());
  BOOST_TEST(problem.projected_slope(fit.point, 0, 0.7) < 1e-9);
  BOOST_TEST(fit.rank == bp::sum((fit.point > 0) * (fit.point < 0.7)).item());
  BOOST_TEST(fit.iterations < 10);
}

BOOST_AUTO_TEST_CASE(a_bound_is_a_number_a_list_a_tensor_or_a_structure) {
  const auto distance = [](const Decay<bp::Tensor>& p) { return bp::sum(p.amount * p.amount) + p.rate * p.rate; };
  const Decay<bp::Tensor> start{bp::tensor({9.0, 9.0}), bp::scalar(9.0)};
  const auto above = [&](const bp::Bound& lower) {
    return bp::to_flat(bp::lbfgs(distance, start, {.lower = lower}).point);
  };
  BOOST_TEST(is_close(above(2), {2.0, 2.0, 2.0}, 0));
  BOOST_TEST(is_close(above({1, 2, 3}), {1.0, 2.0, 3.0}, 0));
  BOOST_TEST(is_close(above({bp::scalar(1.0), bp::scalar(3.0)}), {1.0, 1.0, 3.0}, 0));
  BOOST_TEST(is_close(above(std::vector{1.0, 3.0}), {1.0, 1.0, 3.0}, 0));
  BOOST_TEST(is_close(above(bp::tensor({1, 2, 3})), {1.0, 2.0, 3.0}, 0));
  BOOST_TEST(is_close(above(Decay<double>{1, -unbounded}), {1.0, 1.0, 0.0}, 0, 1e-8));
  BOOST_TEST(is_close(above(Decay<bp::Tensor>{bp::tensor({1.0, 2.0}), bp::scalar(3.0)}), {1.0, 2.0, 3.0}, 0));

  CHECK_FAILS(above({1, 2, 3, 4}), "lbfgs: the lower bound is of shape [4]", "3 elements in 2 parts");
  CHECK_FAILS(above(std::pair(1.0, 2)), "has 1 floating parts", "have 2");
  CHECK_FAILS(above(std::map<std::string, double>{{"amount", 0}, {"speed", 0}}), "\"speed\" in the place of", "rate");
  CHECK_FAILS(above(Decay<bp::Tensor>{bp::zeros({3}), bp::zeros({})}), "amount", "does not broadcast to [2]");
  CHECK_FAILS(above({0, std::nan(""), 0}), "nan", "element 1 of the variable \"amount\"");
  CHECK_FAILS(bp::lbfgs(distance, start, {.lower = 1, .upper = {2, 0}}), "lower bound 1", "upper bound 0", "rate");
}

BOOST_AUTO_TEST_CASE(float32_variables_stay_within_bounds_that_they_cannot_represent) {
  const auto loss = [](const bp::Tensor& x) { return x[0] - x[1] + x[2]; };
  const auto minimum = bp::lbfgs(loss, bp::ones({3}), {.lower = {0.7, 0, 0.1}, .upper = {1, 0.1, 0.1}});
  BOOST_TEST(minimum.converged());
  BOOST_TEST(is_close(minimum.point,
                      bp::tensor(std::vector{std::nextafter(0.7F, 1.0F), std::nextafter(0.1F, 0.0F), 0.1F}), 0));
}

BOOST_AUTO_TEST_CASE(lbfgs_copes_with_a_function_that_is_singular_on_its_bound) {
  const auto entropy = bp::lbfgs([](const bp::Tensor& x) { return x * bp::log(x) + 3 * x; }, 0.9, {.lower = 0});
  BOOST_TEST(entropy.converged());
  BOOST_TEST(entropy.point == std::exp(-4.0), boost::test_tools::tolerance(1e-7));
  const auto root = bp::lbfgs([](const bp::Tensor& x) { return bp::sqrt(x); }, 0.9, {.lower = 0});
  BOOST_TEST((root.converged() && root.point == 0));
}

BOOST_AUTO_TEST_CASE(bounds_apply_to_scalar_code_and_to_parameters) {
  const auto valley = []<class T>(std::span<const T> x) {
    return 100 * (x[1] - x[0] * x[0]) * (x[1] - x[0] * x[0]) + (1 - x[0]) * (1 - x[0]);
  };
  const auto minimum = bp::lbfgs(valley, std::vector{-1.2, 1.0}, {.upper = {0.5, unbounded}});
  BOOST_TEST(is_close(bp::tensor(minimum.point), {0.5, 0.25}, 1e-9));

  const bp::Tensor frozen = bp::scalar(-5.0);
  const bp::Tensor x = leaf({3.0, 3.0});
  const auto loss = [&] { return bp::sum(bp::square(x - frozen)); };
  BOOST_TEST(bp::lbfgs_in_place(loss, {frozen, x}, {.lower = {bp::scalar(0.0), bp::tensor({1.0, -9.0})}}).converged());
  BOOST_TEST(is_close(x, {1.0, -5.0}, 1e-9));
  BOOST_TEST(frozen.item() == -5);
}
