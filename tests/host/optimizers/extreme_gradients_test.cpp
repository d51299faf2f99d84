// Steps whose state leaves the dtype's normal numbers, against the plain formulas in long double.
#include <cmath>

#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(extreme_gradients)

namespace {

/// A parameter's gradients, in units of its scale.
constexpr std::array<double, 8> history{1, -1, 0.5, 0, 0, 1e-3, 1, 0};

/// Gives element i the gradients `history * scales[i]`, and returns the parameter.
bp::Tensor after_history(bp::Optimizer& optimizer, const std::vector<double>& scales) {
  const bp::Tensor& parameter = optimizer.parameters()[0];
  for (const double gradient : history) {
    parameter.set_grad((bp::tensor(scales) * gradient).to(parameter.dtype()));
    optimizer.step();
  }
  return parameter;
}

double exact_adam(long double scale, long double eps) {
  long double parameter = 0;
  long double m = 0;
  long double v = 0;
  int step = 0;
  for (const double gradient : history) {
    m = 0.9L * m + 0.1L * gradient * scale;
    v = 0.999L * v + 0.001L * (gradient * scale) * (gradient * scale);
    ++step;
    parameter -= 0.1L * m / (1 - std::pow(0.9L, step)) / (std::sqrt(v / (1 - std::pow(0.999L, step))) + eps);
  }
  return static_cast<double>(parameter);
}

void step_with(bp::Optimizer& optimizer, double gradient, int times = 1) {
  const bp::Tensor& parameter = optimizer.parameters()[0];
  parameter.set_grad(bp::full(parameter.shape(), gradient, parameter.dtype()));
  for (int step = 0; step < times; ++step) optimizer.step();
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_subnormal_second_moment_still_counts_beside_a_small_eps) {
  bp::Adam adam({bp::zeros({1})}, {.learning_rate = 0.1, .eps = 1e-20});
  step_with(adam, 1e-18);
  BOOST_TEST(is_close(adam.parameters()[0], {-0.1 / 1.01}, 1e-6));
}

BOOST_AUTO_TEST_CASE(adam_is_right_for_gradients_of_every_size) {
  for (const bp::DType dtype : {bp::float32, bp::float64}) {
    const bool is_single = dtype == bp::float32;
    std::vector<double> scales{0, is_single ? 3e38 : 1.7e308};
    for (int exponent = is_single ? -33 : -303; exponent <= (is_single ? 38 : 308); ++exponent)
      scales.push_back(std::pow(10.0, exponent));
    for (const double eps : {1e-8, 1e-15, 1e-30, 1e-60, 1e-300}) {
      std::vector<double> wanted;
      wanted.reserve(scales.size());
      for (const double scale : scales) wanted.push_back(exact_adam(scale, eps));
      bp::Adam adam({bp::zeros({std::ssize(scales)}, dtype)}, {.learning_rate = 0.1, .eps = eps});
      BOOST_TEST_INFO("eps " << eps);
      BOOST_TEST(is_close(after_history(adam, scales), bp::tensor(wanted, dtype), is_single ? 1e-5 : 1e-12));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_subnormal_running_mean_moves_a_parameter_that_is_small_enough) {
  bp::Sgd sgd({bp::zeros({1})}, {.learning_rate = 1e30, .momentum = 0.5});
  step_with(sgd, 1e-39);
  step_with(sgd, 0);
  BOOST_TEST(is_close(sgd.parameters()[0], {-1.5e-9}, 1e-5));
  bp::Adam adam({bp::zeros({1})}, {.learning_rate = 0.1});
  BOOST_TEST(is_close(after_history(adam, {1e-38}), {exact_adam(1e-38L, 1e-8L)}, 1e-4));
}

BOOST_AUTO_TEST_CASE(a_second_moment_that_overflowed_returns_to_its_usual_form) {
  bp::Adam adam({bp::zeros({1})}, {.beta2 = 0.5});
  step_with(adam, 1e25);
  BOOST_TEST(is_close(adam.state()[2].tensor, {-1e25 * std::sqrt(0.5)}, 1e-6));
  step_with(adam, 2, 220);
  BOOST_TEST(is_close(adam.state()[2].tensor, {4}, 1e-6));
}

BOOST_AUTO_TEST_CASE(no_state_stays_subnormal_once_gradients_are_zero) {
  for (const double start : {0.0, 1.0}) {
    for (const double gradient : {1e-44, 1e-25, 1e-15}) {
      bp::Sgd sgd({bp::full({3}, start)}, {.momentum = 0.9});
      bp::Adam usual({bp::full({3}, start)}, {.beta2 = 0.9});
      bp::Adam small_eps({bp::full({3}, start)}, {.beta2 = 0.9, .eps = 1e-30});
      for (bp::Optimizer* optimizer : std::array<bp::Optimizer*, 3>{&sgd, &usual, &small_eps}) {
        step_with(*optimizer, gradient);
        step_with(*optimizer, 0, 1100);
        BOOST_TEST(is_close(optimizer->state()[1].tensor, bp::zeros({3})));
        BOOST_TEST(is_close(optimizer->state().back().tensor, bp::zeros({3})));
      }
    }
  }
}

BOOST_AUTO_TEST_SUITE_END()
