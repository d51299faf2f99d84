#include <boost/math/tools/roots.hpp>
#include <boost/numeric/odeint/integrate/integrate.hpp>
#include <boost/numeric/odeint/integrate/integrate_const.hpp>
#include <boost/numeric/odeint/stepper/generation.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4.hpp>

#include "ad/support.hpp"

namespace backplane::ad::testing {
namespace {
BOOST_AUTO_TEST_SUITE(boost_libraries)

namespace ode = boost::numeric::odeint;

/// `solve(system, state)` takes an oscillator to the time 1, where its position is x[0] cos(x[1]).
template <class Solve>
void expect_exact_oscillator(const Solve& solve, double tolerance) {
  const auto position = [&]<class T>(std::span<const T> x) {
    std::vector<T> state{x[0], 0};
    solve([&](const auto& now, auto& rate, auto /*time*/) { rate = {now[1], -x[1] * x[1] * now[0]}; }, state);
    return state[0];
  };
  expect_close(reverse_gradient(position, {2, 1.3}), Vector{std::cos(1.3), -2 * std::sin(1.3)}, tolerance);
}

BOOST_AUTO_TEST_CASE(odeint_takes_fixed_steps) {
  const auto solve = []<class State>(auto system, State& state) {
    ode::integrate_const(ode::runge_kutta4<State>(), system, state, 0.0, 1.0, 1.0 / 64);
  };
  expect_exact_oscillator(solve, 1e-7);
}

BOOST_AUTO_TEST_CASE(odeint_controls_its_steps) {
  expect_exact_oscillator([](auto system, auto& state) { ode::integrate(system, state, 0.0, 1.0, 0.1); }, 1e-5);
}

BOOST_AUTO_TEST_CASE(odeint_gives_dense_output) {
  const auto solve = []<class State>(auto system, State& state) {
    const auto stepper = ode::make_dense_output(1e-10, 1e-10, ode::runge_kutta_dopri5<State>());
    ode::integrate_const(stepper, system, state, 0.0, 1.0, 0.25);
  };
  expect_exact_oscillator(solve, 1e-8);
}

BOOST_AUTO_TEST_CASE(odeint_integrates_one_number_to_an_active_time) {
  const auto decayed = []<class T>(std::span<const T> x) {
    T amount = 1;
    const auto stepper = ode::make_controlled(1e-10, 1e-10, ode::runge_kutta_dopri5<T, T, T, T>());
    const auto system = [&](const T& now, T& rate, const T& /*time*/) { rate = -x[0] * now; };
    ode::integrate_adaptive(stepper, system, amount, T(0), x[1], T(0.1));
    return amount;
  };
  expect_close(reverse_gradient(decayed, {2, 0.5}), Vector{-0.5 * std::exp(-1), -2 * std::exp(-1)}, 1e-7);
}

BOOST_AUTO_TEST_CASE(boost_math_finds_a_root) {
  const auto cube_root = []<class T>(const T& x) {
    const auto excess = [&](const T& t) { return std::pair(t * t * t - x, 3 * t * t); };
    return boost::math::tools::newton_raphson_iterate(excess, T(1), T(0), T(4), 50);
  };
  BOOST_TEST(derivative(cube_root, 5.0) == std::cbrt(5.0) / 15, boost::test_tools::tolerance(1e-10));
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace
}  // namespace backplane::ad::testing
