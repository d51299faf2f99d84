#include "ad/support.hpp"
#include "support/expect.hpp"

namespace backplane::ad::testing {
namespace {

/// A driven pendulum, whose third state sums a cost. From `dearer_from` on, a step is made of ten.
struct Pendulum {
  int64_t steps;
  int64_t dearer_from = INT64_MAX;
  mutable int64_t calls = 0;

  static constexpr auto start = [](auto x) { return std::array{x[0], x[0] * x[1], x[0] * 0}; };
  static constexpr auto finish = [](auto x, auto state) { return state[2] + state[0] * x[1]; };

  template <class T>
  void operator()(int64_t step, std::span<const T> x, std::span<T> state) const {
    ++calls;
    for (int part = 0; part < (step < dearer_from ? 1 : 10); ++part) {
      state[1] += 0.01 * (std::cos(0.01 * static_cast<double>(step)) - x[1] * sin(state[0]) - state[1]);
      state[0] += 0.01 * state[1];
    }
    state[2] += 0.01 * state[0] * state[0];
  }

  template <class T>
  T whole(std::span<const T> x) const {
    auto state = start(x);
    for (int64_t step = 0; step < steps; ++step) (*this)(step, x, std::span<T>(state));
    return finish(x, state);
  }

  void expect_same_within(std::size_t bytes) const {
    BOOST_TEST_CONTEXT(steps << " steps in " << bytes << " bytes") {
      const Vector x{0.4, 2};
      const Vector wanted = reverse_gradient([&](auto at) { return whole(at); }, x);
      const auto value = whole<double>(x);
      Vector got(2);
      calls = 0;
      BOOST_TEST(checkpointed_gradient(start, *this, finish, steps, x, got, {bytes}) == value);
      expect_close(got, wanted, 1e-11);
    }
  }
};

BOOST_AUTO_TEST_CASE(checkpoints_give_the_whole_tapes_gradient_for_any_length_and_budget) {
  for (const int64_t steps : {0, 1, 2, 3, 17, 1000}) {
    for (const std::size_t bytes : {1700, 4000, 50000, 1 << 25}) Pendulum{steps}.expect_same_within(bytes);
  }
  Pendulum{3000, 700}.expect_same_within(20000);
}

BOOST_AUTO_TEST_CASE(checkpoints_repeat_few_steps) {
  const Pendulum roomy{20000};
  roomy.expect_same_within(1 << 20);
  BOOST_TEST(roomy.calls <= 2 * roomy.steps);
  // 20,000 segments and some 30 states: the binomial schedule runs each at most four times, and then records it.
  const Pendulum tight{20000};
  tight.expect_same_within(2000);
  BOOST_TEST(tight.calls <= 5 * tight.steps);
}

BOOST_AUTO_TEST_CASE(a_budget_below_one_step_says_what_is_needed) {
  CHECK_FAILS(Pendulum{5}.expect_same_within(100), "step 0", "memory_bytes must be at least");
  CHECK_FAILS((Pendulum{5, 3}.expect_same_within(2000)), "step 4", "memory_bytes must be at least");
}

BOOST_AUTO_TEST_CASE(a_step_with_hidden_state_is_an_error) {
  double hidden = 0;
  const auto step = [&](int64_t /*step*/, auto x, auto state) { state[0] += x[0] * x[1] * ++hidden; };
  Vector got(2);
  CHECK_FAILS(checkpointed_gradient(Pendulum::start, step, Pendulum::finish, 1000, Vector{1, 2}, got, {10000}),
              "not in the state");
}

BOOST_AUTO_TEST_CASE(a_checkpointed_gradient_can_be_differentiated) {
  const Pendulum run{200};
  const auto slopes = [&](auto x, auto y) {
    checkpointed_gradient(Pendulum::start, run, Pendulum::finish, run.steps, x, y, {10000});
  };
  const Vector x{0.4, 2};
  Vector y(2);
  Vector got(2);
  Vector wanted(2);
  ad::jvp(slopes, x, Vector{1, 2}, y, got);
  ad::hvp([&](auto at) { return run.whole(at); }, x, Vector{1, 2}, wanted);
  expect_close(got, wanted);
}

}  // namespace
}  // namespace backplane::ad::testing
