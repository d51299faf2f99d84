// Derivatives at points where the plain formula is NaN or silently wrong.
#include <cmath>
#include <numbers>

#include "support/expect.hpp"

namespace {

/// The derivative of an elementwise result, recorded so that it can be taken again.
bp::Tensor slope(const bp::Tensor& y, const bp::Tensor& x) {
  return bp::grad({y}, {x}, {bp::ones_like(y)}, {.create_graph = true}).front();
}

void check_both_backwards(const char* name, const bp::NestedList& at_a, const bp::NestedList& at_b,
                          const bp::NestedList& of_a, const bp::NestedList& of_b) {
  for (const bool recorded : {false, true}) {
    BOOST_TEST_INFO_SCOPE(name << (recorded ? ", differentiable backward" : ", fast backward"));
    const bp::Tensor a = leaf(at_a);
    const bp::Tensor b = leaf(at_b);
    const auto grads = bp::grad({bp::call(name, a, b)}, {a, b}, {bp::ones_like(a)}, {.create_graph = recorded});
    BOOST_TEST(is_close(grads[0], of_a));
    BOOST_TEST(is_close(grads[1], of_b));
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(binary_gradients_are_finite_at_singular_points) {
  check_both_backwards("pow", {0, 0, 0, 1e-320}, {0, 1, 2.5, 0}, {0, 1, 0, 0}, {0, 0, 0, std::log(1e-320)});
  check_both_backwards("hypot", {0, 3e300, 3e-300}, {0, 4e300, 4e-300}, {0, 0.6, 0.6}, {0, 0.8, 0.8});
  check_both_backwards("atan2", {0, 3e300, 3e-300}, {0, 4e300, 4e-300}, {0, 1.6e-301, 1.6e299},
                       {0, -1.2e-301, -1.2e299});
  check_both_backwards("xlogy", {0, 0}, {0, 2}, {0, std::numbers::ln2}, {0, 0});
  check_both_backwards("logaddexp", {-INFINITY, 1e300, INFINITY}, {-INFINITY, 1e300, 0}, {0.5, 0.5, 1}, {0.5, 0.5, 0});
}

BOOST_AUTO_TEST_CASE(pow_has_every_derivative_of_a_polynomial_at_zero) {
  const bp::Tensor x = leaf({0.0});
  bp::Tensor y = bp::pow(x, 3);
  for (const double want : {0, 0, 6, 0, 0}) {
    y = slope(y, x);
    BOOST_TEST(is_close(y, {want}));
  }
}

BOOST_AUTO_TEST_CASE(pow_keeps_its_mixed_derivative_at_exponent_zero) {
  const bp::Tensor a = leaf({4.0});
  const bp::Tensor b = leaf({0.0});
  BOOST_TEST(is_close(slope(slope(bp::pow(a, b), a), b), {0.25}));
  BOOST_TEST(is_close(slope(slope(bp::pow(a, b), b), a), {0.25}));
}

BOOST_AUTO_TEST_CASE(smooth_functions_have_no_kink_at_zero_in_their_third_derivative) {
  const bp::Tensor x = leaf({0.0});
  const auto third = [&](const bp::Tensor& y) { return slope(slope(slope(y, x), x), x); };
  BOOST_TEST(is_close(third(bp::tanh(x)), {-2}));
  BOOST_TEST(is_close(third(bp::sigmoid(x)), {-0.125}));
  BOOST_TEST(is_close(third(bp::asinh(x)), {-1}));
  BOOST_TEST(is_close(third(bp::atan(x)), {-2}));
  BOOST_TEST(is_close(third(x * bp::logaddexp(x, 0)), {0.75}));
}

BOOST_AUTO_TEST_CASE(second_derivatives_do_not_cancel_near_zero) {
  const bp::Tensor x = leaf({1e-20});
  const auto second = [&](const bp::Tensor& y) { return slope(slope(y, x), x); };
  BOOST_TEST(is_close(second(bp::tanh(x)), {-2e-20}));
  BOOST_TEST(is_close(second(bp::sigmoid(x)), {-0.125e-20}));
  BOOST_TEST(is_close(second(bp::asin(x)), {1e-20}));
  BOOST_TEST(is_close(second(bp::atanh(x)), {2e-20}));
}

BOOST_AUTO_TEST_CASE(a_tensor_times_itself_has_the_derivatives_of_a_square) {
  const bp::Tensor x = leaf({3.0});
  BOOST_TEST(is_close(slope(x * x, x), {6}));
  BOOST_TEST(is_close(slope(slope(x * x, x), x), {2}));
  BOOST_TEST(is_close(slope(x * x.detach(), x), {3}));
}

BOOST_AUTO_TEST_CASE(staircases_give_a_leaf_zeros_whatever_arrives) {
  for (const char* name : {"floor", "ceil", "round", "sign"}) {
    const bp::Tensor x = leaf({0.3, -2.0});
    bp::call(name, x).backward(bp::tensor({INFINITY, NAN}));
    BOOST_TEST(is_close(x.grad(), {0, 0}), name);
  }
}

BOOST_AUTO_TEST_CASE(clamp_passes_the_gradient_at_its_bounds_unless_they_meet) {
  const bp::Tensor x = leaf({-2.0, -1.0, 1.0, 2.0});
  BOOST_TEST(is_close(slope(bp::clamp(x, -1, 1), x), {0, 1, 1, 0}));
  BOOST_TEST(is_close(slope(bp::clamp(x, 1, 1), x), {0, 0, 0, 0}));
}
