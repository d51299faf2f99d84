// Digits that could be lost on the way into an operator.
#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(precision)

BOOST_AUTO_TEST_CASE(an_integer_stays_exact_in_a_float_argument) {
  std::vector<bp::Scalar> seen;
  const bp::OwnedOperator op = bp::make_operator(
      "fill(Tensor x, float value) -> Tensor",
      [&](bp::Context& /*ctx*/, const bp::Tensor& x, bp::Scalar value) { return seen.push_back(value), x.clone(); },
      [&](const bp::Context& /*ctx*/, const bp::Tensor& grad, bp::Scalar value) {
        return seen.push_back(value), grad;
      });
  const bp::Tensor x = leaf(1.0);
  for (const int64_t integer :
       {int64_t{0}, (int64_t{1} << 53) + 1, INT64_MAX, INT64_MAX - 512, INT64_MIN, INT64_MIN + 1}) {
    seen.clear();
    (op(x, integer) + op(x, bp::Scalar(integer))).backward();
    BOOST_TEST(seen.size() == 4U);
    for (const bp::Scalar& each : seen) {
      BOOST_TEST((each.is_integer() && each.integer() == integer));
      BOOST_TEST(each.real() == static_cast<double>(integer));
    }
  }
  op(x, 2.0);
  BOOST_TEST(!seen.back().is_integer());
  BOOST_TEST(!bp::Scalar(UINT64_MAX).is_integer());
}

BOOST_AUTO_TEST_CASE(anomaly_mode_names_a_float32_that_leaks_into_float64) {
  const bp::Tensor k = leaf({1.0, 2.0});
  const bp::Tensor counts = bp::tensor({1, 2});
  BOOST_TEST(is_close((k > 0) * 0.1 * k, {double{0.1F}, 2 * double{0.1F}}));
  const bp::DetectAnomalies guard;
  CHECK_FAILS((k > 0) * 0.1 * k, "mul: a was rounded to float32", "to(float64)", "precision_test.cpp:");
  CHECK_FAILS(k + counts / 3, "add: b was rounded to float32");
  CHECK_FAILS(bp::dot(k, bp::sqrt(counts)), "rounded to float32");
  CHECK_FAILS(bp::cat({k, bp::flip((k > 0) * 1.0 * 0.1, {0})}), "rounded to float32");

  BOOST_TEST(is_close((k > 0) * 0.5 * k, {0.5, 1.0}));
  BOOST_TEST(is_close((k > 0).to(bp::float64) * 0.1 * k, {0.1, 0.2}));
  BOOST_TEST(is_close((k > 0) * (0.1 * k), {0.1, 0.2}));
  // float32 that was asked for is no anomaly.
  const bp::Tensor data = bp::tensor({0.1F, 0.3F});
  BOOST_TEST(((k > 0) * 0.1 * data * k).dtype() == bp::float64);
}

BOOST_AUTO_TEST_SUITE_END()
