#include <future>
#include <memory>

#include "ad/support.hpp"
#include "support/expect.hpp"

namespace backplane::ad::testing {
namespace {

BOOST_AUTO_TEST_CASE(a_tape_goes_on_after_a_gradient_and_takes_more_inputs) {
  Tape tape;
  const Real x = tape.input(3);
  const Real y = tape.input(4);
  const Real length = hypot(x, y);
  expect_close(tape.gradient(length), Vector{0.6, 0.8});
  const Real z = tape.input(2);
  expect_close(tape.gradient(length * z), Vector{1.2, 1.6, 5});
  expect_close(tape.gradient(length), Vector{0.6, 0.8, 0});
}

BOOST_AUTO_TEST_CASE(a_statement_with_two_active_operands_takes_32_bytes) {
  Tape tape;
  const Real a = tape.input(0.5);
  Real y = tape.input(0.25);
  const std::size_t before = tape.bytes();
  for (int i = 0; i < 5000; ++i) y = 0.5 * sin(y) * exp(-a * a) + 1;
  BOOST_TEST(tape.bytes() - before == 5000U * 32);
}

BOOST_AUTO_TEST_CASE(a_number_of_an_ended_tape_is_an_error_wherever_it_would_count) {
  Real kept;
  reverse_gradient([&](auto x) { return kept = x[0] * x[1]; }, {2, 3});
  BOOST_TEST(value(2 * kept) == 12);
  CHECK_FAILS_AS(reverse_gradient([&](auto x) { return x[0] * x[1] * sin(kept); }, {2, 3}), stale_saved_tensor);
  CHECK_FAILS(reverse_gradient([&](auto /*x*/) { return kept + 1; }, {2, 3}), "has ended");
  expect_close(reverse_gradient([&](auto x) { return x[0] * value(kept); }, {2}), Vector{6});

  Tape tape;
  const Real old = tape.input(1);
  tape.clear();
  CHECK_FAILS(old * tape.input(2), "was cleared");
  CHECK_FAILS(tape.gradient(old), "was cleared");
}

BOOST_AUTO_TEST_CASE(each_thread_has_its_own_tape) {
  Tape tape;
  const Real x = tape.input(2);
  const Real y = tape.input(5);
  const auto elsewhere = [](auto work) { return std::async(std::launch::async, work).get(); };
  const auto product = [](auto at) { return at[0] * at[1]; };
  expect_close(elsewhere([&] { return reverse_gradient(product, {7, 8}); }), Vector{8, 7});
  CHECK_FAILS(elsewhere([&] { return x * y; }), "another thread");
  CHECK_FAILS(elsewhere([&] { return reverse_gradient([&](auto at) { return at[0] * x; }, {1}); }), "another thread");
  CHECK_FAILS(elsewhere([&] { return tape.gradient(x); }), "another thread");
  expect_close(tape.gradient(x * y), Vector{5, 2});
}

BOOST_AUTO_TEST_CASE(tapes_may_end_in_any_order) {
  auto outer = std::make_unique<Tape>();
  const Real x = outer->input(2);
  const Real product = x * outer->input(5);
  auto middle = std::make_unique<Tape>();
  auto inner = std::make_unique<Tape>();
  CHECK_FAILS(outer->input(1), "still recording");
  expect_close(outer->gradient(product), Vector{5, 2});
  middle.reset();
  inner.reset();
  expect_close(outer->gradient(product * x), Vector{20, 4});
}

BOOST_AUTO_TEST_CASE(an_exception_in_a_pass_leaves_nothing_behind) {
  Tape tape;
  const std::vector<Real> x = tape.inputs(Vector{2, 3});
  bool is_failing = true;
  const Real doubled = Tape::external_call(std::span(x).first(1), Vector{4}, [&](auto upstream, auto gradient) {
    require(!is_failing, "not now");
    gradient[0] = 2 * upstream[0];
  })[0];
  const Real y = doubled * x[1];
  CHECK_FAILS(tape.gradient(y), "not now");
  is_failing = false;
  expect_close(tape.gradient(y), Vector{6, 4});
  Vector tangent(1);
  CHECK_FAILS(tape.jvp({&y, 1}, Vector{1, 0}, tangent), "only be swept backward");
  release_memory();
  expect_close(tape.gradient(y), Vector{6, 4});
}

}  // namespace
}  // namespace backplane::ad::testing
