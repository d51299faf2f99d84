#include "problems.hpp"

BOOST_AUTO_TEST_CASE(lbfgs_solves_rosenbrock_in_100_dimensions) {
  const auto minimum = bp::lbfgs(rosenbrock, usual_start(100, bp::float64));
  BOOST_TEST(minimum.converged());
  BOOST_TEST(is_close(minimum.point, bp::ones({100}, bp::float64), 1e-7));
  BOOST_TEST(!minimum.point.requires_grad());
  // A quasi-Newton step is nearly always taken as it is.
  BOOST_TEST(minimum.iterations < 700);
  BOOST_TEST(minimum.evaluations < 1.4 * minimum.iterations);
}

BOOST_AUTO_TEST_CASE(lbfgs_converges_to_the_rounding_of_float32) {
  const auto minimum = bp::lbfgs([](const bp::Tensor& x) { return rosenbrock(x) + 1; }, usual_start(10, bp::float32));
  BOOST_TEST(minimum.converged());
  BOOST_TEST(is_close(minimum.point, bp::ones({10}), 1e-2));
}

BOOST_AUTO_TEST_CASE(lbfgs_knows_that_it_has_converged_where_the_minimum_is_zero) {
  const auto minimum = bp::lbfgs(rosenbrock, usual_start(100, bp::float32));
  BOOST_TEST(minimum.converged());
  BOOST_TEST(is_close(minimum.point, bp::ones({100}), 1e-4));
}

BOOST_AUTO_TEST_CASE(lbfgs_follows_the_slope_where_rounding_hides_the_gain) {
  const auto raised = [](const bp::Tensor& x) { return rosenbrock(x) + 1e6; };
  BOOST_TEST(is_close(bp::lbfgs(raised, usual_start(2, bp::float32)).point, bp::ones({2}), 1e-2));
}

BOOST_AUTO_TEST_CASE(lbfgs_refuses_an_inner_derivative_that_comes_back_as_a_number) {
  const auto loss = [](const bp::Tensor& x) {
    return x * x + bp::grad([&](const bp::Tensor& y) { return x * y; })(1.0);
  };
  CHECK_FAILS(bp::lbfgs(loss, 0.0), "cannot come back as a number");
}

BOOST_AUTO_TEST_CASE(lbfgs_does_not_mind_the_scale_of_the_function) {
  for (const double scale : {1e-30, 1e30}) {
    const auto scaled = [=](const bp::Tensor& x) { return scale * rosenbrock(x); };
    const auto minimum = bp::lbfgs(scaled, usual_start(4, bp::float64), {.gradient_tolerance = 1e-8 * scale});
    BOOST_TEST(is_close(minimum.point, bp::ones({4}, bp::float64), 1e-7));
  }
}

BOOST_AUTO_TEST_CASE(lbfgs_backs_out_of_where_the_function_is_not_finite) {
  const auto minimum = bp::lbfgs([](const bp::Tensor& x) { return 1000 * x - bp::log(x); }, 0.5);
  BOOST_TEST(minimum.converged());
  BOOST_TEST(minimum.point == 1e-3, boost::test_tools::tolerance(1e-7));
  CHECK_FAILS(bp::lbfgs([](const bp::Tensor& x) { return bp::log(x); }, -1.0), "at the start the value is", "nan");
}

BOOST_AUTO_TEST_CASE(lbfgs_backs_out_of_where_the_function_returns_a_constant_infinity) {
  const auto guarded = [](const bp::Tensor& x) {
    return x.item() > 0 ? x - 0.1 * bp::log(x) : bp::scalar(std::numeric_limits<double>::infinity());
  };
  const auto minimum = bp::lbfgs(guarded, 0.5);
  BOOST_TEST(minimum.converged());
  BOOST_TEST(minimum.point == 0.1, boost::test_tools::tolerance(1e-7));
  CHECK_FAILS(bp::lbfgs(guarded, -1.0), "at the start the value is", "inf");
}

BOOST_AUTO_TEST_CASE(lbfgs_backs_out_of_where_the_function_refuses_its_input) {
  const auto root_of = [](const bp::Tensor& x) { return bp::sum(bp::cholesky(bp::reshape(x, {1, 1}))); };
  const auto loss = [&](const bp::Tensor& x) { return 1000 * x - 2 * bp::log(root_of(x)); };
  BOOST_TEST(bp::lbfgs(loss, 0.5).point == 1e-3, boost::test_tools::tolerance(1e-7));
  CHECK_FAILS(bp::lbfgs(loss, -1.0), "not positive definite");
  CHECK_FAILS(bp::lbfgs([&](const bp::Tensor& x) { return x + 0 * root_of(x - 1); }, 2.0), "not positive definite");
}

BOOST_AUTO_TEST_CASE(lbfgs_has_not_converged_where_the_edge_of_the_domain_stops_it) {
  const auto loss = [](const bp::Tensor& x) {
    return bp::square(x[0] + 1) + bp::square(x[1] - 9) + 0 * bp::log(x[0] - 1);
  };
  bp::manual_seed(1);
  for (int i = 0; i < 60; ++i) BOOST_TEST(!bp::lbfgs(loss, 3 * bp::rand({2}, bp::float64) + 1.1).converged());
}

BOOST_AUTO_TEST_CASE(lbfgs_converges_at_the_nearest_float32_point_of_a_float64_loss) {
  const auto minimum =
      bp::lbfgs([](const bp::Tensor& x) { return bp::square(x - bp::scalar(1.0 / 3)); }, bp::scalar(0.0F));
  BOOST_TEST(minimum.converged());
  BOOST_TEST(minimum.point.item<float>() == 1.0F / 3);
}

BOOST_AUTO_TEST_CASE(lbfgs_refuses_two_views_of_the_same_elements) {
  const bp::Tensor a = leaf({{1.0, 2.0}, {3.0, 4.0}});
  const bp::Tensor b = a.detach().T().requires_grad(true);
  CHECK_FAILS(bp::lbfgs_in_place([&] { return bp::sum(a * b); }, {a, b}), "parameters 0 and 1", "the same elements");
}

BOOST_AUTO_TEST_CASE(lbfgs_reaches_a_minimum_that_is_far_away) {
  const auto minimum = bp::lbfgs([](const bp::Tensor& x) { return bp::sqrt(1 + (x - 1e7) * (x - 1e7)); }, 0.0);
  BOOST_TEST(minimum.point == 1e7, boost::test_tools::tolerance(1e-13));
}

BOOST_AUTO_TEST_CASE(lbfgs_says_why_it_stopped) {
  const bp::Tensor start = usual_start(4, bp::float64);
  const auto limited = bp::lbfgs(rosenbrock, start, {.max_iterations = 3});
  BOOST_TEST((limited.stop == bp::LbfgsStop::iteration_limit && limited.iterations == 3 && !limited.converged()));
  BOOST_TEST(rosenbrock(limited.point).item() == limited.value);

  const auto first_two = [](const bp::LbfgsReport& report) { return report.iterations < 2; };
  BOOST_TEST((bp::lbfgs(rosenbrock, start, {.on_iteration = first_two}).stop == bp::LbfgsStop::by_callback));

  const auto wrong = bp::lbfgs([](const bp::Tensor& x) { return WrongSquare::apply(x); }, 3.0);
  BOOST_TEST((wrong.stop == bp::LbfgsStop::no_descent && wrong.point == 3.0));
  BOOST_TEST(!bp::lbfgs([](const bp::Tensor& x) { return 2 * x; }, 0.0, {.max_iterations = 50}).converged());
}

BOOST_AUTO_TEST_CASE(lbfgs_in_place_fits_a_module_and_spares_what_is_frozen) {
  bp::nn::Linear line(2, 1);
  line.to(bp::float64);
  bp::nn::init::constant(line.bias, 5);
  line.bias.freeze();
  const bp::Tensor x = bp::randn({10, 2}, bp::float64);
  const bp::Tensor y = bp::matmul(x, bp::tensor({{2.0}, {-3.0}})) + 5;
  BOOST_TEST(bp::lbfgs_in_place([&] { return bp::mse_loss(line(x), y); }, line.parameters()).converged());
  BOOST_TEST(is_close(line.weight, {{2.0, -3.0}}, 1e-7));
  BOOST_TEST(is_close(line.bias, {5.0}, 0));
  BOOST_TEST(!line.weight.grad().defined());
}

BOOST_AUTO_TEST_CASE(an_exception_leaves_the_best_point_in_the_parameters) {
  const bp::Tensor x = usual_start(2, bp::float64).requires_grad(true);
  double best = 0;
  int calls = 0;
  const auto loss = [&] {
    bp::require(++calls < 12, "the simulation broke");
    return rosenbrock(x);
  };
  const auto note = [&](const bp::LbfgsReport& report) { return (best = report.value) > 0; };
  CHECK_FAILS(bp::lbfgs_in_place(loss, {x}, {.on_iteration = note}), "the simulation broke");
  BOOST_TEST(rosenbrock(x).item() == best);
}

BOOST_AUTO_TEST_CASE(lbfgs_reaches_the_minimum_whatever_the_units_of_the_variables) {
  const Regression problem(18, 6);
  const bp::Tensor mixed = bp::tensor({1e-6, 1e6, 1e-6, 1e6, 1.0, 1e3});
  for (const bp::Tensor& units : {mixed, bp::full({6}, 1e9, bp::float64), bp::full({6}, 1e-9, bp::float64)}) {
    for (const auto& [dtype, tolerance] : {std::pair(bp::float64, 1e-6), std::pair(bp::float32, 1e-3)}) {
      for (const double start : {0.0, 1.0}) {
        const auto loss = [&, own_units = units.to(dtype)](const bp::Tensor& x) { return problem.loss(x / own_units); };
        const auto minimum = bp::lbfgs(loss, (start * units).to(dtype));
        BOOST_TEST(minimum.converged());
        BOOST_TEST(is_close(minimum.point / units, problem.solution(), 0, tolerance));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(lbfgs_needs_no_other_tolerance_for_tiny_or_huge_values) {
  for (const auto& [scale, offset] : {std::pair(1e-30, 0.0), std::pair(1e30, 0.0), std::pair(1.0, 1e14)}) {
    const auto loss = [a = scale, b = offset](const bp::Tensor& x) { return a * rosenbrock(x) + b; };
    const auto minimum = bp::lbfgs(loss, bp::full({6}, 0.5, bp::float64));
    BOOST_TEST(minimum.converged());
    BOOST_TEST(is_close(minimum.point, bp::ones({6}, bp::float64), 1e-6));
  }
}

BOOST_AUTO_TEST_CASE(lbfgs_stays_at_a_start_that_is_the_minimum) {
  const Regression problem(18, 6);
  const auto minimum = bp::lbfgs([&](const bp::Tensor& x) { return problem.loss(x); }, problem.solution());
  BOOST_TEST((minimum.stop == bp::LbfgsStop::small_gradient && minimum.iterations == 0));
  BOOST_TEST(minimum.evaluations <= 5);
}
