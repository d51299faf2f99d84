#include "support/expect.hpp"

namespace {

bp::Tensor first_six_rates(const bp::Schedule& rate) {
  return bp::tensor({rate(0), rate(1), rate(2), rate(3), rate(4), rate(5)});
}

}  // namespace

BOOST_AUTO_TEST_CASE(schedules_follow_their_formulas) {
  namespace schedule = bp::schedule;
  BOOST_TEST(is_close(first_six_rates(schedule::step_decay(8, 0.5, 2)), {8, 8, 4, 4, 2, 2}));
  BOOST_TEST(is_close(first_six_rates(schedule::linear(9, 1, 4)), {9, 7, 5, 3, 1, 1}));
  BOOST_TEST(is_close(first_six_rates(schedule::cosine(5, 1, 3)), {5, 4, 2, 1, 1, 1}));
  BOOST_TEST(is_close(first_six_rates(schedule::warmup(3, schedule::linear(8, 0, 2))), {2, 4, 6, 8, 4, 0}));
  BOOST_TEST(is_close(first_six_rates(schedule::warmup(0, schedule::constant(3))), {3, 3, 3, 3, 3, 3}));
  CHECK_FAILS(schedule::cosine(1, 0, 0), "schedule::cosine: steps must be at least 1, but is 0");
}
