// gradcheck holds each derived rule against the backward. These tests show which operators have one.
#include <backplane/jvp_rule.hpp>

#include "support/expect.hpp"

BOOST_AUTO_TEST_CASE(the_bases_derive_a_forward_rule_where_their_formulas_are_the_whole_story) {
  bp::load(BUILD_DIR "/tests/formulas.toml");
  for (const char* name : {"blend", "every_function", "sum_of_squares", "softened_rms"})
    BOOST_TEST(bp::jvp_rule(bp::Operator(name)) != nullptr, name);
  for (const char* name : {"max_log", "own_backward"}) BOOST_TEST(bp::jvp_rule(bp::Operator(name)) == nullptr, name);
}

BOOST_AUTO_TEST_CASE(forward_mode_follows_a_backward_that_replaces_that_of_the_base) {
  bp::load(BUILD_DIR "/tests/formulas.toml");
  BOOST_TEST(bp::jvp([](const bp::Tensor& x) { return bp::call("own_backward", x); }, 1.0, 1.0).tangent.item() == 3);
}
