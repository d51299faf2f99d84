#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(closures)

namespace {

/// factor * x * x + shift
bp::OwnedOperator parabola(const std::shared_ptr<double>& factor) {
  return bp::make_operator(
      "parabola(Tensor x, float shift=0) -> Tensor",
      [factor](bp::Context& ctx, const bp::Tensor& x, double shift) {
        ctx.save(x);
        return *factor * x * x + shift;
      },
      [factor](const bp::Context& ctx, const bp::Tensor& grad) { return grad * 2 * *factor * ctx.saved(0); });
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_closure_is_differentiable_to_any_order) {
  const bp::Tensor x = leaf(5.0);
  const bp::Tensor y = parabola(std::make_shared<double>(3))(x, bp::arg("shift", 1));
  BOOST_TEST(y.item() == 76);
  BOOST_TEST(y.grad_fn() == "parabola");
  const bp::Tensor slope = bp::grad(y, x, {.create_graph = true});
  BOOST_TEST(slope.item() == 30);
  BOOST_TEST(bp::grad(slope, x).item() == 6);
}

BOOST_AUTO_TEST_CASE(its_captures_are_freed_with_the_last_handle_or_graph) {
  const auto factor = std::make_shared<double>(3);
  bp::Tensor y;
  {
    bp::OwnedOperator op = parabola(factor);
    const bp::OwnedOperator copy = op;
    op = parabola(std::make_shared<double>(4));
    y = copy(leaf(1.0));
    BOOST_TEST(op(bp::scalar(1.0)).item() == 4);
  }
  BOOST_TEST(factor.use_count() > 1);
  y.backward();
  y = {};
  BOOST_TEST(factor.use_count() == 1);
}

BOOST_AUTO_TEST_CASE(a_first_order_gradient_keeps_its_closure_for_the_error_that_names_it) {
  const bp::Tensor x = leaf(5.0);
  const auto forward = [](bp::Context& ctx, const bp::Tensor& input) {
    ctx.save_state(input.item());
    return input * input;
  };
  const auto backward = [](const bp::Context& ctx, const bp::Tensor& grad) { return grad * 2 * ctx.state<double>(); };
  const bp::Tensor slope =
      bp::grad(bp::make_operator("opaque(Tensor x) -> Tensor", forward, backward)(x), x, {.create_graph = true});
  CHECK_FAILS(bp::grad(slope, x), "opaque", "first-order");
}

BOOST_AUTO_TEST_CASE(a_definition_that_is_refused_frees_its_captures_once) {
  const auto token = std::make_shared<double>(0);
  for (const char* signature : {"broken(Tensor", "wrong_count(Tensor x, int n) -> Tensor"}) {
    CHECK_FAILS(bp::make_operator(
                    signature, [token](bp::Context& /*ctx*/, const bp::Tensor& x) { return x; },
                    [](const bp::Context& /*ctx*/, const bp::Tensor& grad) { return grad; }),
                "signature");
    BOOST_TEST(token.use_count() == 1);
  }
}

BOOST_AUTO_TEST_CASE(a_checkpointed_function_may_make_its_closure_anew_in_each_run) {
  const auto factor = std::make_shared<double>(3);
  const bp::Tensor x = leaf(5.0);
  bp::checkpoint([&](const bp::Tensor& y) { return parabola(factor)(y); }, x).backward();
  BOOST_TEST(x.grad().item() == 30);
  BOOST_TEST(factor.use_count() == 1);
}

BOOST_AUTO_TEST_CASE(a_long_chain_of_closures_is_freed_without_recursion) {
  const auto factor = std::make_shared<double>(1);
  bp::Tensor y = leaf(1.0);
  for (int i = 0; i < 30'000; ++i) y = parabola(factor)(y);
  y = {};
  BOOST_TEST(factor.use_count() == 1);
}

BOOST_AUTO_TEST_SUITE_END()
