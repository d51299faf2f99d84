#include "problems.hpp"

using namespace problems;

BOOST_AUTO_TEST_CASE(an_integration_that_fails_names_the_time_and_the_cause) {
  const auto blows_up = [](const Tensor& /*t*/, const Tensor& y) { return y * y; };
  const auto ends_at_2 = [](const Tensor& t, const Tensor& /*y*/) { return t.item() < 2 ? 1.0 : std::nan(""); };
  const auto refuses = [](const Tensor& t, const Tensor& y) {
    bp::require(t.item() < 1, "no data");
    return y;
  };
  for (const bp::OdeMethod method : methods) {
    const bp::OdeOptions options{.method = method, .relative_tolerance = 1e-4};
    CHECK_FAILS(bp::odeint(blows_up, 1 / 1.25, {0.0, 3.0}, options), "odeint: at t = 1.2", "step size underflowed");
    CHECK_FAILS(bp::odeint(ends_at_2, 1.0, {0.0, 3.0}, options), "at t = 1.99999", "not finite");
    CHECK_FAILS(bp::odeint(ends_at_2, 1.0, {2.0, 3.0}, options), "at t = 2 ", "not finite, at the initial state");
    CHECK_FAILS(bp::odeint(refuses, 1.0, {0.0, 1.5}, options), "at t = 1.", "the function failed: no data");
    CHECK_FAILS(bp::odeint(oscillator, bp::tensor({1.0, 0.0}), {0.0, 100.0}, {.method = method, .max_steps = 20}),
                "at t = ", "max_steps = 20 was reached");
  }
}

BOOST_AUTO_TEST_CASE(the_explicit_method_says_when_a_problem_is_stiff) {
  const auto reactions = robertson(bp::tensor({0.04, 1e4, 3e7}));
  CHECK_FAILS(bp::odeint(reactions, bp::tensor({1.0, 0.0, 0.0}), {0.0, 1e5}), "at t = ", "stiff", "radau");
  CHECK_FAILS(bp::odeint(reactions, bp::tensor({1.0, 0.0, 0.0}), {0.0, 1.0}, {.max_steps = 300}), "stiff");
  BOOST_TEST(bp::odeint(reactions, bp::tensor({1.0, 0.0, 0.0}), {0.0, 2.0})[1][0].item() < 1);
}

BOOST_AUTO_TEST_CASE(what_the_function_throws_keeps_its_type) {
  const auto throws = [](const Tensor& /*t*/, const Tensor& /*y*/) -> Tensor { throw std::domain_error("mine"); };
  BOOST_CHECK_THROW(bp::odeint(throws, 1.0, {0.0, 1.0}), std::domain_error);
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused_by_name) {
  const auto with = [](const bp::OdeOptions& options) { bp::odeint(decay, 1.0, {0.0, 1.0}, options); };
  CHECK_FAILS(with({.relative_tolerance = -1}), "relative_tolerance", "-1");
  CHECK_FAILS(with({.absolute_tolerance = 0}), "absolute_tolerance must be finite and positive");
  CHECK_FAILS(with({.absolute_tolerances = {1, 1}}), "has 2 numbers, but the state has 1");
  CHECK_FAILS(with({.absolute_tolerance = 1, .absolute_tolerances = {1}}), "not both");
  CHECK_FAILS(with({.gradient_tolerance_factor = 0}), "gradient_tolerance_factor");
  CHECK_FAILS(with({.max_step_size = 0}), "max_step_size");
  CHECK_FAILS(with({.max_steps = 0}), "max_steps");
  CHECK_FAILS(with({.checkpoints = 1}), "checkpoints");
  CHECK_FAILS(bp::odeint(decay, 1.0, {0.0, 2.0, 1.0}), "times[2] = 1 follows 2");
  CHECK_FAILS(bp::odeint(decay, 1.0, {0.0, std::nan("")}), "times[1] is nan");
  CHECK_FAILS(bp::odeint(decay, 1.0, bp::scalar(1.0)), "times must be a real vector");
  CHECK_FAILS(bp::odeint(decay, std::nan(""), {0.0, 1.0}), "initial state is not finite");
  CHECK_FAILS(bp::odeint(decay, bp::tensor({1, 2}), {0.0, 1.0}), "the state must be floating");
  const auto sums = [](const Tensor& /*t*/, const Tensor& y) { return bp::sum(y); };
  CHECK_FAILS(bp::odeint(sums, bp::tensor({1.0, 2.0}), {0.0, 1.0}), "the function's result differs", "[2]");
}

BOOST_AUTO_TEST_CASE(a_captured_tensor_that_is_overwritten_before_the_backward_is_an_error) {
  for (const bool needs_grad : {true, false}) {
    const Tensor rate = bp::scalar(2.0).requires_grad(needs_grad);
    const Tensor path =
        bp::odeint([&](const Tensor& /*t*/, const Tensor& y) { return -y * rate; }, leaf(1.0), {0.0, 1.0});
    {
      const bp::NoGrad updating;
      rate.copy_from(bp::scalar(3.0));
    }
    CHECK_FAILS_AS(path[1].backward(), stale_saved_tensor);
  }
}

BOOST_AUTO_TEST_CASE(a_jump_that_moves_with_the_state_or_a_parameter_has_values_but_no_gradient) {
  const Tensor rate = leaf(2.0);
  const auto branches = [&](const Tensor& /*t*/, const Tensor& y) { return y.item() < 1 ? rate : bp::scalar(0.5); };
  const auto selects = [&](const Tensor& /*t*/, const Tensor& y) { return bp::where(y < 1, rate, 0.5); };
  const auto switches = [&](const Tensor& t, const Tensor& /*y*/) { return bp::where(t < 1 / rate, rate, 0.5); };
  for (const bp::OdeMethod method : methods) {
    const bp::OdeOptions options{.method = method};
    for (const Tensor& path :
         {bp::odeint(branches, 0.0, {0.0, 1.0}, options), bp::odeint(selects, 0.0, {0.0, 1.0}, options),
          bp::odeint(switches, 0.0, {0.0, 1.0}, options)}) {
      BOOST_TEST(is_close(path, {0.0, 1.25}, 1e-6));
      CHECK_FAILS(path[1].backward(), "at t = 0.", "the function jumps");
    }
  }
}

BOOST_AUTO_TEST_CASE(a_parameter_that_only_moves_a_jump_does_not_get_a_gradient_of_zero) {
  const Tensor limit = leaf(1.0);
  const auto infusion = [&](const Tensor& t, const Tensor& y) { return (t < limit).to(bp::float64) - y / 2; };
  const auto threshold = [&](const Tensor& /*t*/, const Tensor& y) { return 1 + (y < limit).to(bp::float64); };
  const auto masked = [&](const Tensor& t, const Tensor& y) { return limit * (t < 1 / limit) - y; };
  const auto branches = [&](const Tensor& t, const Tensor& y) { return (t < limit).item<bool>() ? 1 - y : -y; };
  const Tensor narrow = bp::full({}, 0.7, bp::float32).requires_grad(true);
  const auto selects = [&](const Tensor& t, const Tensor& y) { return bp::where(t < narrow, 1 - y, -y); };
  const auto reversal = [&](const Tensor& t, const Tensor& y) { return bp::sign(t - limit) - y; };
  const auto unreached = [&](const Tensor& t, const Tensor& y) {
    return (t < 1).to(bp::float64) + (y > 5 * limit).to(bp::float64);
  };
  for (const bp::OdeMethod method : methods) {
    const auto end = [&](const auto& function) { return bp::odeint(function, 0.0, {0.0, 2.0}, {.method = method})[1]; };
    CHECK_FAILS(end(infusion).backward(), "the function jumps");
    CHECK_FAILS(end(threshold).backward(), "the function jumps");
    CHECK_FAILS(end(masked).backward(), "the function jumps");
    CHECK_FAILS(end(branches).backward(), "the function jumps");
    CHECK_FAILS(end(selects).backward(), "the function jumps");
    CHECK_FAILS(end(reversal).backward(), "the function jumps");
    BOOST_TEST(is_close(bp::grad(end(unreached) + limit, limit), 1.0));
  }
}

BOOST_AUTO_TEST_CASE(a_kink_in_the_state_has_a_first_derivative_and_refuses_the_second) {
  for (const bp::OdeMethod method : methods) {
    // It grows as exp(t) until it reaches 1, so y(2) = 3 + log y(0).
    const auto end = [&](const Tensor& start) {
      const auto saturates = [](const Tensor& /*t*/, const Tensor& y) { return y.item() < 1 ? y : bp::scalar(1.0); };
      return bp::odeint(saturates, start, {0.0, 2.0}, {.method = method})[1];
    };
    BOOST_TEST(is_close(bp::grad(end)(bp::scalar(0.5)), 2.0, 1e-5));
    BOOST_TEST(is_close(bp::jvp(end, bp::scalar(0.5), bp::scalar(1.0)).tangent, 2.0, 1e-5));
    CHECK_FAILS(bp::hessian(end)(0.5), "at t = 0.693", "kink");
  }
}
