#include "support/expect.hpp"

struct LevelOne {
  LevelOne() { bp::load(BUILD_DIR "/tests/liblevel_1_plugin.so"); }
};

BOOST_FIXTURE_TEST_CASE(an_old_plugin_gives_values_and_both_kinds_of_gradient, LevelOne) {
  const bp::Tensor x = leaf({1.0, -2.0, 3.0});
  BOOST_TEST(is_close(bp::call("old_cube", x), {2.0, -16.0, 54.0}));
  BOOST_TEST(is_close(bp::grad(bp::sum(bp::call("old_cube", x) + bp::call("old_cube", x, 1)), x), {9.0, 36.0, 81.0}));
  const bp::Tensor slope = bp::grad(bp::sum(bp::call("old_cube", x)), x, {.create_graph = true});
  BOOST_TEST(is_close(bp::grad(bp::sum(slope), x), {12.0, -24.0, 36.0}));
  CHECK_FAILS(bp::call("old_cube", x, 0), "old_cube: the factor is zero");
}

BOOST_FIXTURE_TEST_CASE(an_old_plugin_reads_every_kind_of_argument, LevelOne) {
  const std::vector<bp::Tensor> xs{bp::tensor({1.0, 2.0}), bp::select(bp::tensor({{3.0, 4.0}, {5.0, 6.0}}), 1, 0)};
  const auto reversed = bp::call_list("old_reverse", xs, "old", std::vector<int64_t>{1, -2}, std::vector{0.5}, true);
  BOOST_REQUIRE_EQUAL(reversed.size(), 2U);
  BOOST_TEST(is_close(reversed[0], {2.0, 1.0}));
  BOOST_TEST(is_close(reversed[1], {5.0, 3.0}));
}
