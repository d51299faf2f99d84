#include "problems.hpp"

using namespace problems;

namespace {

template <class T>
struct Spring {
  T position, velocity;
  int label = 0;
  BACKPLANE_FIELDS(position, velocity, label)
};

}  // namespace

BOOST_AUTO_TEST_CASE(the_solution_is_given_at_rising_or_falling_times) {
  for (const bp::OdeMethod method : methods) {
    for (const double end : {5.0, -5.0}) {
      const Tensor t = bp::linspace(0, end, 7, bp::float64);
      const Tensor path = bp::odeint(oscillator, bp::tensor({1.0, 0.0}), t, {.method = method});
      BOOST_TEST(is_close(path, bp::stack({bp::cos(t), -bp::sin(t)}, 1), 0, 1e-8));
    }
  }
}

BOOST_AUTO_TEST_CASE(times_may_repeat_and_there_may_be_only_one) {
  for (const bp::OdeMethod method : methods) {
    const Tensor t = bp::tensor({0.0, 0.0, 1.0, 1.0, 2.0, 2.0});
    BOOST_TEST(is_close(bp::odeint(decay, 1.0, t, {.method = method}), bp::exp(-t), 1e-8));
    BOOST_TEST(is_close(bp::odeint(decay, 3.0, {7.0}, {.method = method}), {3.0}));
    BOOST_TEST(bp::odeint(decay, bp::zeros({0, 3}), {0.0, 1.0}, {.method = method}).shape() == (bp::Dims{2, 0, 3}));
  }
}

BOOST_AUTO_TEST_CASE(a_state_may_be_a_structure_and_each_leaf_keeps_its_dtype) {
  const auto spring = [](const Tensor& /*t*/, const Spring<Tensor>& y) {
    return Spring<Tensor>{y.velocity, -y.position};
  };
  const Spring<Tensor> path = bp::odeint(spring, Spring<double>{1, 0, 7}, {0.0, 2.0});
  BOOST_TEST(is_close(path.position, {1.0, std::cos(2.0)}, 1e-8));
  BOOST_TEST(path.label == 7);

  const auto mixed = [](const Tensor& t, const std::pair<Tensor, Tensor>& y) {
    return std::pair(-t * y.first, bp::scalar(std::complex(0.0, 1.0)) * y.second);
  };
  for (const bp::OdeMethod method : methods) {
    const auto [matrix, phase] = bp::odeint(mixed, std::pair(bp::ones({2, 3}), bp::scalar(std::complex(1.0, 0.0))),
                                            {0.0, 1.0}, {.method = method});
    BOOST_TEST(is_close(matrix[1], bp::full({2, 3}, std::exp(-0.5)), 1e-4));
    BOOST_TEST(is_close(phase[1], bp::scalar(std::polar(1.0, 1.0)), 1e-4));
  }
}

BOOST_AUTO_TEST_CASE(many_output_times_cost_no_steps) {
  for (const bp::OdeMethod method : methods) {
    bp::OdeReport few;
    bp::OdeReport many;
    const Tensor t = bp::linspace(0, 3, 20000, bp::float64);
    bp::odeint(oscillator, bp::tensor({1.0, 0.0}), {0.0, 3.0}, {.method = method, .report = &few});
    const Tensor path = bp::odeint(oscillator, bp::tensor({1.0, 0.0}), t, {.method = method, .report = &many});
    BOOST_TEST(many.steps == few.steps);
    BOOST_TEST(is_close(path.T()[0], bp::cos(t), 0, 5e-9));
  }
}

BOOST_AUTO_TEST_CASE(a_stiff_solution_is_accurate_between_the_steps) {
  const auto follows_cosine = [](const Tensor& t, const Tensor& y) { return -1e9 * (y - bp::cos(t)) - bp::sin(t); };
  const Tensor t = bp::linspace(0, 10, 500, bp::float64);
  const Tensor path = bp::odeint(follows_cosine, 1.0, t, {.method = bp::OdeMethod::radau, .relative_tolerance = 1e-6});
  BOOST_TEST(is_close(path, bp::cos(t), 0, 2e-6));
}

BOOST_AUTO_TEST_CASE(robertsons_reactions_are_followed_over_eleven_decades_in_few_steps) {
  bp::OdeReport report;
  const Tensor path = bp::odeint(robertson(bp::tensor({0.04, 1e4, 3e7})), bp::tensor({1.0, 0.0, 0.0}), {0.0, 1e11},
                                 {.method = bp::OdeMethod::radau,
                                  .relative_tolerance = 1e-6,
                                  .absolute_tolerances = {1e-14, 1e-19, 1e-8},
                                  .report = &report});
  // The published solution of the Bari test set.
  BOOST_TEST(is_close(path[1], {2.083340149701255e-8, 8.333360770334713e-14, 0.9999999791665050}, 1e-6));
  BOOST_TEST(report.steps < 700);
}

BOOST_AUTO_TEST_CASE(a_limit_on_the_step_size_finds_a_short_pulse) {
  const auto pulse = [](const Tensor& t, const Tensor& /*y*/) { return t.item() > 7 && t.item() < 7.5 ? 2.0 : 0.0; };
  for (const bp::OdeMethod method : methods)
    BOOST_TEST(
        is_close(bp::odeint(pulse, 0.0, {0.0, 20.0}, {.method = method, .max_step_size = 0.4}), {0.0, 1.0}, 1e-6));
}

BOOST_AUTO_TEST_CASE(a_trial_step_that_leaves_the_domain_is_shortened) {
  const auto draining = [](const Tensor& /*t*/, const Tensor& y) { return -50 * bp::sqrt(y) * bp::sqrt(y); };
  for (const bp::OdeMethod method : methods)
    BOOST_TEST(
        std::abs(bp::odeint(draining, 1.0, {0.0, 1.0}, {.method = method, .relative_tolerance = 1e-3})[1].item()) <
        1e-11);
}
