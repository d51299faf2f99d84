#include "problems.hpp"

BOOST_AUTO_TEST_CASE(least_squares_gives_the_covariance_of_a_linear_regression) {
  const Regression problem(20, 4);
  const auto residuals = [&](const bp::Tensor& x) { return problem.residuals(x); };
  const auto fit = bp::least_squares(residuals, bp::zeros({4}, bp::float64));
  BOOST_TEST(fit.converged());
  BOOST_TEST(is_close(fit.point, problem.solution(), 1e-11));
  BOOST_TEST((fit.rank == 4 && fit.degrees_of_freedom == 16));
  BOOST_TEST(fit.sum_of_squares == 2 * problem.loss(fit.point).item(), boost::test_tools::tolerance(1e-13));
  const bp::Tensor unscaled = bp::inv(bp::matmul(problem.design.T(), problem.design));
  BOOST_TEST(is_close(fit.covariance, unscaled * fit.sum_of_squares / 16, 1e-11));
  BOOST_TEST(is_close(fit.standard_errors, bp::sqrt(bp::diagonal(fit.covariance))));
  BOOST_TEST(is_close(bp::least_squares(residuals, fit.point, {.unit_variance = true}).covariance, unscaled, 1e-11));
}

BOOST_AUTO_TEST_CASE(least_squares_does_not_mind_units) {
  const bp::Tensor t = bp::linspace(0, 4, 9, bp::float64);
  const bp::Tensor observed = 3 * bp::exp(-t / 2) + bp::sin(9 * t) / 20;
  const auto in_units = [&](double of_amount, double of_rate, double of_residuals) {
    const auto residuals = [&](const Decay<bp::Tensor>& p) {
      return (p.amount / of_amount * bp::exp(-p.rate / of_rate * t) - observed) * of_residuals;
    };
    const auto fit = bp::least_squares(residuals, Decay<double>{of_amount, 5 * of_rate});
    BOOST_TEST(fit.converged());
    return bp::stack({bp::to_flat(fit.point), bp::to_flat(fit.standard_errors)}) / bp::tensor({of_amount, of_rate});
  };
  const bp::Tensor plain = in_units(1, 1, 1);
  BOOST_TEST(is_close(plain[0], {3.0, 0.5}, 0.05));
  BOOST_TEST(is_close(in_units(1e-12, 1e12, 1e-170), plain, 1e-9));
  BOOST_TEST(is_close(in_units(1e12, 1e-12, 1e170), plain, 1e-9));
}

BOOST_AUTO_TEST_CASE(least_squares_keeps_the_digits_that_the_normal_equations_would_lose) {
  const bp::Tensor powers =
      bp::pow(bp::unsqueeze(bp::linspace(1, 2, 30, bp::float64), 1), bp::arange(9.0, bp::float64));
  const bp::Tensor ones = bp::ones({9}, bp::float64);
  const auto fit =
      bp::least_squares([&](const bp::Tensor& x) { return bp::matmul(powers, x) - bp::sum(powers, 1); }, 0 * ones);
  BOOST_TEST(fit.converged());
  BOOST_TEST(is_close(fit.point, ones, 1e-5));
}

BOOST_AUTO_TEST_CASE(least_squares_converges_where_the_jacobian_is_singular_at_the_minimum) {
  // Freudenstein and Roth's two equations, at the local minimum where they have no root.
  const auto equations = [](const bp::Tensor& x) {
    return std::pair(x[0] + ((5 - x[1]) * x[1] - 2) * x[1] - 13, x[0] + ((x[1] + 1) * x[1] - 14) * x[1] - 29);
  };
  const auto fit = bp::least_squares(equations, bp::tensor({0.5, -2.0}));
  BOOST_TEST(fit.converged());
  BOOST_TEST(fit.point[1].item() == (2 - std::sqrt(22.0)) / 3, boost::test_tools::tolerance(1e-6));
  const auto flat = bp::least_squares([](const bp::Tensor& x) { return x * x; }, 1.0);
  BOOST_TEST((flat.converged() && std::abs(flat.point) < 1e-20 && flat.iterations < 200));
}

BOOST_AUTO_TEST_CASE(what_the_data_do_not_determine_has_an_infinite_error) {
  for (const bp::DType dtype : {bp::float64, bp::float32}) {
    const bp::Tensor t = bp::linspace(0, 4, 9, dtype);
    const bp::Tensor observed = 3 * bp::exp(-t / 2) + bp::sin(9 * t) / 20;
    const auto decay = [&](const bp::Tensor& amount, const bp::Tensor& rate) {
      return amount * bp::exp(-rate * t) - observed;
    };
    const auto plain = bp::least_squares([&](const bp::Tensor& x) { return decay(x[0], x[1]); }, bp::ones({2}, dtype));
    const auto fit =
        bp::least_squares([&](const bp::Tensor& x) { return decay(x[0] * bp::exp(x[1]), x[2]); }, bp::ones({4}, dtype));
    BOOST_TEST((fit.converged() && fit.rank == 2 && fit.degrees_of_freedom == 7));
    BOOST_TEST(is_close(fit.standard_errors, {unbounded, unbounded, plain.standard_errors[1].item(), unbounded}, 1e-4));
    BOOST_TEST(fit.point[3].item() == 1);
  }
  const auto exact = bp::least_squares([](const bp::Tensor& x) { return x - 2; }, 0.0);
  BOOST_TEST((exact.point == 2 && exact.standard_errors == unbounded));
}

BOOST_AUTO_TEST_CASE(a_held_variable_has_no_error_and_the_others_take_it_as_known) {
  const Regression problem(20, 3);
  const auto residuals = [&](const bp::Tensor& x) { return problem.residuals(x); };
  const auto fit = bp::least_squares(residuals, bp::zeros({3}, bp::float64),
                                     {.lower = {50, 1, -unbounded}, .upper = {60, 1, unbounded}});
  const auto of_last = [&](const bp::Tensor& x) {
    return residuals(bp::stack({bp::scalar(50.0), bp::scalar(1.0), x}));
  };
  const auto reduced = bp::least_squares(of_last, 0.0);
  BOOST_TEST(is_close(fit.point, {50.0, 1.0, reduced.point}));
  BOOST_TEST(is_close(fit.standard_errors, {std::nan(""), 0.0, reduced.standard_errors}));
}

BOOST_AUTO_TEST_CASE(a_jacobian_takes_a_pass_for_each_of_the_fewer_rows_or_columns) {
  for (const auto& [rows, columns] : {std::pair(200, 3), std::pair(3, 40)}) {
    const Regression problem(rows, columns);
    int passes = 0;
    std::function<bp::Tensor(const bp::Tensor&)> counted;
    const bp::OwnedOperator identity = bp::make_operator(
        "counted(Tensor x) -> Tensor", [](bp::Context& /*ctx*/, const bp::Tensor& x) { return x; },
        [&](const bp::Context& /*ctx*/, const bp::Tensor& grad) { return ++passes, counted(grad); });
    counted = [&](const bp::Tensor& x) { return identity(x); };
    const auto residuals = [&](const bp::Tensor& x) { return counted(problem.residuals(x)); };
    const auto fit = bp::least_squares(residuals, bp::ones({columns}, bp::float64));
    BOOST_TEST(fit.converged());
    BOOST_TEST(passes <= 4 * (fit.iterations + 1));
  }
}

BOOST_AUTO_TEST_CASE(least_squares_works_through_a_first_order_backward) {
  const auto residuals = [](const bp::Tensor& x) { return FirstOrderSquare::apply(x) - bp::tensor({3.0, 4.0, 5.0}); };
  BOOST_TEST(bp::least_squares(residuals, 1.0).point == 2, boost::test_tools::tolerance(1e-10));
}

BOOST_AUTO_TEST_CASE(least_squares_takes_both_parts_of_a_complex_residual) {
  const auto residuals = [](const bp::Tensor& x) {
    return x * bp::scalar(std::complex(1.0, 1.0)) - bp::scalar(std::complex(1.0, 3.0));
  };
  BOOST_TEST(bp::least_squares(residuals, 1.0).point == 2, boost::test_tools::tolerance(1e-10));
}

BOOST_AUTO_TEST_CASE(least_squares_backs_out_of_where_the_residuals_are_not_finite) {
  const auto residuals = [](const bp::Tensor& x) { return x.item() > 0 ? bp::log(x) + 9 : bp::scalar(unbounded); };
  BOOST_TEST(bp::least_squares(residuals, 5.0).point == std::exp(-9.0), boost::test_tools::tolerance(1e-12));
  CHECK_FAILS(bp::least_squares(residuals, -1.0), "must be finite at the start", "inf");
  CHECK_FAILS(bp::least_squares([](const bp::Tensor& x) { return bp::sqrt(x) - 1; }, 0.0), "Jacobian must be finite");
}

BOOST_AUTO_TEST_CASE(least_squares_backs_out_of_where_the_function_refuses_its_input) {
  const auto root_of = [](const bp::Tensor& x) { return bp::cholesky(bp::reshape(x, {1, 1})); };
  const auto residuals = [&](const bp::Tensor& x) { return root_of(x - 1) - 0.1; };
  BOOST_TEST(bp::least_squares(residuals, 5.0).point == 1.01, boost::test_tools::tolerance(1e-12));
  CHECK_FAILS(bp::least_squares(residuals, 0.0), "not positive definite");
  CHECK_FAILS(bp::least_squares([&](const bp::Tensor& x) { return x + 0 * root_of(x - 1); }, 2.0),
              "not positive definite");
}

BOOST_AUTO_TEST_CASE(least_squares_says_why_it_stopped) {
  const auto slow = [](const bp::Tensor& x) { return bp::exp(x) - 1; };
  const auto limited = bp::least_squares(slow, 20.0, {.max_iterations = 3});
  BOOST_TEST(
      (limited.stop == bp::LeastSquaresStop::iteration_limit && limited.iterations == 3 && !limited.converged()));
  const auto first_two = [](const bp::LeastSquaresReport& report) { return report.iterations < 2; };
  BOOST_TEST((bp::least_squares(slow, 20.0, {.on_iteration = first_two}).stop == bp::LeastSquaresStop::by_callback));
  const auto wrong = bp::least_squares([](const bp::Tensor& x) { return WrongSquare::apply(x) - 1; }, 3.0);
  BOOST_TEST((wrong.stop == bp::LeastSquaresStop::no_descent));
}

BOOST_AUTO_TEST_CASE(least_squares_refuses_what_it_cannot_fit) {
  const auto identity = [](const bp::Tensor& x) { return x; };
  CHECK_FAILS(bp::least_squares([](const bp::Tensor& x) { return x.detach(); }, 1.0), "computed from the variables");
  CHECK_FAILS(bp::least_squares(identity, bp::zeros({0})), "at least one floating element");
  CHECK_FAILS(bp::least_squares(identity, bp::zeros({1}, bp::complex64)), "view_as_real");
  CHECK_FAILS(bp::least_squares(identity, 1.0, {.step_tolerance = -1}), "step_tolerance");
  int64_t count = 0;
  CHECK_FAILS(bp::least_squares([&](const bp::Tensor& x) { return x * bp::ones({++count}); }, 1.0), "now returns 2");
}
