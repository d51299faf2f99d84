#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(hessians_by_differences)

namespace {

using VectorFunction = std::function<bp::Tensor(const bp::Tensor&)>;

bp::testing::Verdict matches_exact(const VectorFunction& function, const bp::Tensor& x, double tolerance = 1e-7) {
  return is_close(bp::hessian(function, {.differences = true})(x), bp::hessian(function)(x), tolerance, 1e-30);
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_step_follows_the_scale_on_which_the_function_varies) {
  const VectorFunction logarithm = [](const bp::Tensor& x) { return bp::sum(bp::log(x)); };
  BOOST_TEST(is_close(bp::hessian(logarithm, {.differences = true})(bp::scalar(1e-6)), -1e12, 1e-7));
  BOOST_TEST(matches_exact(logarithm, bp::tensor({1e-100, 1e-3, 2.0, 1e40})));
  BOOST_TEST(matches_exact(logarithm, bp::tensor({1e-6F, 0.5F}), 1e-3));
  BOOST_TEST(matches_exact([](const bp::Tensor& x) { return bp::sum(bp::sqrt(x)); }, bp::tensor({1e-9})));
  BOOST_TEST(matches_exact([](const bp::Tensor& x) { return bp::sum(bp::log(x - 1)); }, bp::tensor({1 + 1e-6}), 1e-4));
  BOOST_TEST(matches_exact([](const bp::Tensor& x) { return bp::sum(bp::sin(1e6 * x)); }, bp::tensor({1e-6})));
  // A step of the usual size makes this one refuse its input.
  BOOST_TEST(
      matches_exact([](const bp::Tensor& x) { return bp::sum(bp::cholesky(x)); }, bp::full({1, 1}, 1e-8, bp::float64)));
}

BOOST_AUTO_TEST_CASE(a_tiny_value_is_not_taken_for_a_tiny_scale) {
  const VectorFunction at_minimum = [](const bp::Tensor& x) { return bp::sum(bp::exp(x) - x + x * x); };
  BOOST_TEST(matches_exact(at_minimum, bp::tensor({1e-17, 0.0, -1e-300})));
  BOOST_TEST(matches_exact([](const bp::Tensor& x) { return bp::sum(3 * x); }, bp::tensor({1e-9, 4.0})));
}

BOOST_AUTO_TEST_SUITE_END()
