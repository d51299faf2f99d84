// Numbers that meet int64 tensors never pass through a double.
#include "support/expect.hpp"

namespace {

constexpr int64_t beyond_double = (int64_t{1} << 53) + 1;

bool holds_exactly(const bp::Tensor& x, const std::vector<int64_t>& want) {
  return x.dtype() == bp::int64 && x.to_vector<int64_t>() == want;
}

}  // namespace

BOOST_AUTO_TEST_CASE(float_arguments_keep_an_int64_exactly) {
  const bp::Tensor x = bp::tensor({-5, 123456789});
  for (const int64_t value : {beyond_double, -beyond_double, INT64_MAX, INT64_MAX - 1, INT64_MIN, INT64_MIN + 1}) {
    BOOST_TEST(holds_exactly(bp::masked_fill(x, x < 0, value), {value, 123456789}));
    BOOST_TEST(holds_exactly(bp::call("masked_fill", x, x < 0, value), {value, 123456789}));
    BOOST_TEST(holds_exactly(bp::pad(x, {0, 1}, value), {-5, 123456789, value}));
    BOOST_TEST(holds_exactly(bp::clamp(x, value, value), {value, value}));
  }
  BOOST_TEST(holds_exactly(bp::clamp(x, 0, INT64_MAX), {0, 123456789}));
}

BOOST_AUTO_TEST_CASE(whole_bounds_beyond_int64_keep_it_unless_they_bind) {
  const bp::Tensor x = bp::tensor({-5, beyond_double});
  BOOST_TEST(holds_exactly(bp::clamp(x, 0, UINT64_MAX), {0, beyond_double}));
  BOOST_TEST(holds_exactly(bp::clamp(x, -1e30, 1e30), {-5, beyond_double}));
  BOOST_TEST(is_close(bp::clamp(x, 1e30), bp::full({2}, 1e30)));
  CHECK_FAILS(bp::masked_fill(x, x < 0, 0x1p63), "cannot hold");
}

BOOST_AUTO_TEST_CASE(numbers_in_place_of_tensors_keep_an_int64_exactly) {
  const bp::Tensor x = bp::arange(beyond_double, beyond_double + 2);
  BOOST_TEST(holds_exactly(x, {beyond_double, beyond_double + 1}));
  BOOST_TEST(holds_exactly(bp::full({1}, beyond_double, bp::int64), {beyond_double}));
  BOOST_TEST(holds_exactly(bp::where(x == beyond_double, -beyond_double, x), {-beyond_double, beyond_double + 1}));
  BOOST_TEST(holds_exactly(bp::minimum(x + 2, beyond_double + 2), {beyond_double + 2, beyond_double + 2}));
  BOOST_TEST(holds_exactly(bp::pow(bp::tensor({3}), 39), {4052555153018976267}));
  BOOST_TEST(holds_exactly(bp::round(x), {beyond_double, beyond_double + 1}));
  for (const bp::Tensor& total : {bp::sum(x), bp::cumsum(x, 0)[1], bp::einsum("i,i", {x, bp::tensor({1, 1})}),
                                  bp::trace(bp::diag_embed(x)), bp::prod(bp::tensor({2 * beyond_double + 1, 1}))})
    BOOST_TEST(holds_exactly(total, {2 * beyond_double + 1}));
  BOOST_TEST(holds_exactly(bp::argmin(x - bp::tensor({0, 2})), {1}));
}
