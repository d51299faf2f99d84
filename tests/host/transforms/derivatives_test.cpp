#include "support/expect.hpp"

using bp::Tensor;

namespace {

Tensor cubic(const Tensor& x) { return x * x * x; }

/// [x0 x1, x0², sin x1]
Tensor two_to_three(const Tensor& x) { return bp::stack({x[0] * x[1], x[0] * x[0], bp::sin(x[1])}); }

/// x0² x1 + x1³, whose Hessian at [2, 3] is [[6, 4], [4, 18]].
Tensor bowl(const Tensor& x) { return x[0] * x[0] * x[1] + cubic(x[1]); }

struct RawCube : bp::Function<RawCube> {
  static constexpr auto signature = "raw_cube(Tensor x) -> Tensor";
  static Tensor forward(bp::Context& ctx, const Tensor& x) {
    ctx.save(x);
    return cubic(x);
  }
  static Tensor backward(const bp::Context& ctx, const Tensor& grad) {
    return bp::scalar(3 * ctx.saved(0).item() * ctx.saved(0).item() * grad.item());
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(grad_nests_to_any_order_and_gives_a_number_for_a_number) {
  static_assert(std::same_as<decltype(bp::grad(cubic)(2.0F)), float>);
  BOOST_TEST(bp::grad(cubic)(2.0) == 12);
  BOOST_TEST(bp::grad(bp::grad(cubic))(5.0) == 30);
  BOOST_TEST(bp::grad(bp::grad(bp::grad(cubic)))(5.0) == 6);
  BOOST_TEST(bp::grad(bp::grad(bp::grad(bp::grad(cubic))))(5.0) == 0);
  BOOST_TEST(bp::grad([](const Tensor&) { return 7.0; })(1.0) == 0);
}

BOOST_AUTO_TEST_CASE(any_arguments_can_be_chosen_and_the_others_are_passed_as_they_are) {
  const auto f = [](const Tensor& a, int& calls, const Tensor& b) { return ++calls * a * a * b; };
  int calls = 0;
  BOOST_TEST(bp::grad(f)(2.0, calls, bp::scalar(3.0)) == 12);
  const auto [of_b, of_a] = bp::grad<2, 0>(f)(2.0, calls, bp::scalar(3.0));
  BOOST_TEST((of_a == 24 && of_b.item() == 8 && calls == 2));
}

BOOST_AUTO_TEST_CASE(further_results_come_back_beside_the_scalar) {
  const auto [value, slope] = bp::value_and_grad([](const Tensor& x) { return std::tuple(cubic(x), x + 1, 7); })(2.0);
  BOOST_TEST((std::get<0>(value).item() == 8 && std::get<1>(value).item() == 3 && std::get<2>(value) == 7));
  BOOST_TEST(slope == 12);
}

BOOST_AUTO_TEST_CASE(an_inner_derivative_is_not_confused_with_an_outer_one) {
  const auto outer = [](const Tensor& x) { return x * bp::grad([&](const Tensor& y) { return x + y; })(x); };
  BOOST_TEST(bp::grad(outer)(3.0) == 1);
  const auto through_capture = [](const Tensor& x) {
    return x * bp::grad([&](const Tensor& y) { return x * y * y; })(bp::scalar(2.0));
  };
  const Tensor slope = bp::grad(through_capture)(bp::scalar(3.0));
  BOOST_TEST(is_close(slope, 24.0));
  BOOST_TEST(!slope.requires_grad());
  const auto as_number = [](const Tensor& x) { return x * bp::grad([&](const Tensor& y) { return x * y; })(2.0); };
  CHECK_FAILS(bp::grad(as_number)(3.0), "cannot come back as a number", "bp::scalar");
}

BOOST_AUTO_TEST_CASE(a_derivative_is_recorded_exactly_if_somebody_could_differentiate_it) {
  const Tensor weight = leaf(2.0);
  const auto f = [&](const Tensor& x) { return weight * weight * x; };
  const Tensor slope = bp::grad(f)(bp::scalar(5.0));
  BOOST_TEST(!weight.grad().defined());
  slope.backward();
  BOOST_TEST(is_close(weight.grad(), 4.0));

  const auto [value, constant] = bp::value_and_grad(cubic)(bp::scalar(2.0));
  BOOST_TEST((!value.requires_grad() && !constant.requires_grad()));
  const bp::NoGrad no_grad;
  BOOST_TEST(is_close(bp::grad(cubic)(weight), 12.0));
  BOOST_TEST(!bp::grad(f)(weight).requires_grad());
}

BOOST_AUTO_TEST_CASE(vjp_jvp_and_both_jacobians_agree) {
  const Tensor x = bp::tensor({2.0, 3.0});
  const Tensor expected = bp::tensor({{3.0, 2.0}, {4.0, 0.0}, {0.0, std::cos(3.0)}});
  BOOST_TEST(is_close(bp::jacobian(two_to_three)(x), expected));
  BOOST_TEST(is_close(bp::jacobian(two_to_three, {.forward = true})(x), expected));
  const auto [value, pullback] = bp::vjp(two_to_three, x);
  BOOST_TEST(is_close(value, two_to_three(x)));
  for (int row = 0; row < 3; ++row) BOOST_TEST(is_close(pullback(bp::eye(3)[row]), expected[row]));
  const Tensor direction = bp::tensor({1.0, -2.0});
  const Tensor tangent = bp::jvp(two_to_three, x, direction).tangent;
  BOOST_TEST(is_close(tangent, bp::matmul(expected, direction)));
  BOOST_TEST(!tangent.requires_grad());
}

BOOST_AUTO_TEST_CASE(a_jacobian_has_the_dims_of_the_result_and_then_of_the_argument) {
  const auto row_sums = [](const Tensor& x) { return bp::sum(x, 1, true); };
  for (const bool forward : {false, true}) {
    BOOST_TEST((bp::jacobian(row_sums, {forward})(bp::ones({2, 3})).shape() == bp::Dims{2, 1, 2, 3}));
    BOOST_TEST((bp::jacobian(row_sums, {forward})(bp::ones({0, 3})).shape() == bp::Dims{0, 1, 0, 3}));
    const auto pair = [](const std::array<Tensor, 2>& x) { return std::pair(x[0] * x[1], bp::stack({x[1], x[1]})); };
    BOOST_TEST(is_close(bp::jacobian(pair, {forward})(std::array{2.0, 3.0}), {{3, 2}, {0, 1}, {0, 1}}));
  }
}

BOOST_AUTO_TEST_CASE(hessians_agree_with_their_products_and_their_differences) {
  const Tensor x = bp::tensor({2.0, 3.0});
  BOOST_TEST(is_close(bp::hessian(bowl)(x), {{6, 4}, {4, 18}}));
  BOOST_TEST(is_close(bp::hessian(bowl, {.differences = true})(x), {{6, 4}, {4, 18}}, 1e-9));
  BOOST_TEST(is_close(bp::hvp(bowl, x, bp::tensor({1.0, -1.0})), {2, -14}));
  BOOST_TEST(is_close(bp::hessian([](const Tensor& y) { return bp::sum(y); })(x), {{0, 0}, {0, 0}}));
}

BOOST_AUTO_TEST_CASE(every_transform_can_be_differentiated) {
  const auto forward = [](const Tensor& x) { return bp::jvp(cubic, x, x).tangent; };
  BOOST_TEST(bp::grad(forward)(2.0) == 36);
  BOOST_TEST(bp::jvp(forward, 2.0, 1.0).tangent.item() == 36);
  BOOST_TEST(bp::grad([](const Tensor& x) { return bp::vjp(cubic, x).pullback(x); })(2.0) == 36);
  BOOST_TEST(bp::grad([](const Tensor& t) { return bp::jvp(cubic, 2.0, t).tangent; })(1.0) == 12);
  BOOST_TEST(bp::grad([](const Tensor& x) { return bp::hvp(cubic, x, x); })(2.0) == 24);
  BOOST_TEST(bp::grad(bp::hessian(cubic))(2.0) == 6);
  BOOST_TEST(is_close(bp::jacobian(bp::jacobian(bowl, {.forward = true}))(bp::tensor({2.0, 3.0})), {{6, 4}, {4, 18}}));
}

BOOST_AUTO_TEST_CASE(a_first_order_operator_is_named_and_differences_get_past_it) {
  const auto f = [](const Tensor& x) { return RawCube::apply(x) + x * x; };
  BOOST_TEST(bp::grad(f)(2.0) == 16);
  BOOST_TEST(bp::jvp(f, 2.0, 1.0).tangent.item() == 16);
  CHECK_FAILS(bp::jvp(f, 2.0, 1.0, {.keep_graph = true}), "jvp: raw_cube", "first-order");
  CHECK_FAILS(bp::hvp(f, 2.0, 1.0), "hvp: raw_cube");
  CHECK_FAILS(bp::hessian(f)(2.0), "hessian: raw_cube", ".differences = true");
  BOOST_TEST(is_close(bp::hessian(f, {.differences = true})(2.0), 14.0, 1e-9));
}

BOOST_AUTO_TEST_CASE(grad_refuses_a_result_that_is_no_scalar) {
  CHECK_FAILS(bp::grad(cubic)(bp::ones({3})), "grad: the function must return a scalar", "[3]", "jacobian");
  CHECK_FAILS(bp::grad([](const Tensor& x) { return x > 0; })(1.0), "must return a floating scalar");
  CHECK_FAILS(bp::grad(cubic)(bp::scalar(2)), "floating");
}

BOOST_AUTO_TEST_CASE(an_integer_argument_is_refused_and_does_not_pass_for_its_gradient) {
  const auto f = [](const Tensor& x) { return bp::sum(1.5 * x); };
  CHECK_FAILS(bp::grad(f)(bp::arange(3)), "grad: the argument must be floating, but is int64");
  CHECK_FAILS(bp::jacobian(f)(bp::arange(3)), "jacobian: the argument must be floating");
}

BOOST_AUTO_TEST_CASE(a_callable_may_have_state_and_need_not_be_copyable) {
  auto counting = [calls = 0, step = std::make_unique<int>(1)](const Tensor& x) mutable {
    return (calls += *step) * x * x;
  };
  BOOST_TEST(bp::vjp(counting, 3.0).pullback(1.0) == 6);
  BOOST_TEST(bp::jvp(counting, 3.0, 1.0).tangent.item() == 12);
  BOOST_TEST(bp::hvp(counting, 3.0, 1.0) == 6);
  const auto second = bp::grad(bp::grad(std::move(counting)));
  BOOST_TEST(second(3.0) == 8);
  BOOST_TEST(second(3.0) == 10);
}
