// Integers and bools, and the arguments that are refused.
#include <cmath>

#include "support/expect.hpp"

BOOST_AUTO_TEST_CASE(arithmetic_that_has_no_meaning_for_bools_refuses_them) {
  const bp::Tensor flags = bp::tensor({true, false});
  for (const char* name : {"neg", "abs", "floor", "ceil", "round"}) CHECK_FAILS(bp::call(name, flags), name, "bool");
  for (const char* name : {"sub", "pow"}) CHECK_FAILS(bp::call(name, flags, flags), name, "bool");
  BOOST_TEST(is_close(1 - flags, bp::tensor({0, 1})));
  BOOST_TEST(is_close(bp::sign(flags), flags));
  BOOST_TEST(is_close(bp::square(flags), bp::tensor({1, 0})));
}

BOOST_AUTO_TEST_CASE(rounding_leaves_integers_as_they_are) {
  const bp::Tensor x = bp::tensor({INT64_MAX, -3});
  for (const char* name : {"floor", "ceil", "round"}) {
    BOOST_TEST(bp::call(name, x).to_vector<int64_t>() == x.to_vector<int64_t>(), name);
  }
}

BOOST_AUTO_TEST_CASE(negative_integer_powers_truncate) {
  const bp::Tensor powers = bp::pow(bp::tensor({2, 1, -1, -1, 0}), bp::tensor({-1, -5, -3, INT64_MIN, -1}));
  BOOST_TEST(is_close(powers, bp::tensor({0, 1, -1, 1, 0})));
}

BOOST_AUTO_TEST_CASE(integers_wrap_around) {
  BOOST_TEST(bp::abs(bp::scalar(INT64_MIN)).item<int64_t>() == INT64_MIN);
  BOOST_TEST(bp::pow(bp::scalar(2), INT64_MAX).item<int64_t>() == 0);
}

BOOST_AUTO_TEST_CASE(clamp_keeps_integers_only_between_whole_bounds) {
  const bp::Tensor x = bp::tensor({-5, 2, INT64_MAX});
  BOOST_TEST(is_close(bp::clamp(x, 0, 3), bp::tensor({0, 2, 3})));
  BOOST_TEST(bp::clamp(x, 0).to_vector<int64_t>().back() == INT64_MAX);
  BOOST_TEST(is_close(bp::clamp(x, 0.5, 3), bp::tensor({0.5F, 2.0F, 3.0F})));
}

BOOST_AUTO_TEST_CASE(clamp_needs_a_bound_and_passes_a_nan_bound_on) {
  CHECK_FAILS(bp::clamp(bp::tensor({1.0})), "clamp", "min or max");
  BOOST_TEST(is_close(bp::clamp(bp::tensor({1.0}), NAN, 3), {NAN}));
}

BOOST_AUTO_TEST_CASE(masked_fill_refuses_a_value_that_int64_cannot_hold) {
  const bp::Tensor x = bp::tensor({1, 2});
  const bp::Tensor mask = bp::tensor({true, false});
  BOOST_TEST(is_close(bp::masked_fill(x, mask, -2.7), bp::tensor({-2, 2})));
  for (const double value : {1e19, -HUGE_VAL, std::nan("")})
    CHECK_FAILS(bp::masked_fill(x, mask, value), "masked_fill", "int64");
}

BOOST_AUTO_TEST_CASE(cast_lists_the_dtypes_when_it_is_given_another) {
  CHECK_FAILS(bp::cast(bp::tensor({1.0}), "half"), "cast", "bool or int64 or float32 or float64", "half");
}

BOOST_AUTO_TEST_CASE(shapes_that_do_not_broadcast_are_both_named) {
  CHECK_FAILS(bp::zeros({2, 3}) + bp::zeros({2}), "add", "[2, 3]", "[2]");
}

BOOST_AUTO_TEST_CASE(a_broadcast_that_is_too_large_is_an_error) {
  constexpr int64_t huge = int64_t{1} << 40;
  CHECK_FAILS(bp::scalar(1.0).broadcast_to({huge, 1}) * bp::scalar(1.0).broadcast_to({huge}), "mul", "too large");
}
