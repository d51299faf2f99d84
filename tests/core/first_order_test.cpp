#include "support/expect.hpp"

BOOST_AUTO_TEST_SUITE(first_order_backwards)

namespace {

/// sum(a) * sum(b), with a backward that reads elements and so is first-order.
struct ProductOfSums : bp::Function<ProductOfSums> {
  static constexpr auto signature = "product_of_sums(Tensor a, Tensor b) -> Tensor";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& a, const bp::Tensor& b) {
    ctx.save(a, b);
    return bp::sum(a) * bp::sum(b);
  }
  static bp::Tensors<2> backward(const bp::Context& ctx, const bp::Tensor& grad) {
    return {bp::ones_like(ctx.saved(0)) * grad * bp::sum(ctx.saved(1)).item(),
            bp::ones_like(ctx.saved(1)) * grad * bp::sum(ctx.saved(0)).item()};
  }
};

/// x * x, with a backward that uses two saved intermediates of different shapes.
struct SquareFromIntermediates : bp::Function<SquareFromIntermediates> {
  static constexpr auto signature = "square_from_intermediates(Tensor x) -> Tensor";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& x) {
    ctx.save(bp::stack({x, x}) / 2, x.clone());
    return x * x;
  }
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) {
    return grad * (bp::sum(ctx.saved(0), 0) + ctx.saved(1));
  }
};

std::vector<bp::Tensor> recorded_gradients(const bp::Tensor& a, const bp::Tensor& b) {
  return bp::grad(ProductOfSums::apply(a, b), {a, b}, {.create_graph = true});
}

}  // namespace

BOOST_AUTO_TEST_CASE(each_gradient_is_a_variable_of_its_own) {
  const auto slopes = recorded_gradients(leaf({1.0, 2.0}), leaf({3.0, 4.0}));
  const auto grads = bp::grad(bp::sum(2 * slopes[0]) + bp::sum(5 * slopes[1]), slopes);
  BOOST_TEST(is_close(grads[0], {2, 2}));
  BOOST_TEST(is_close(grads[1], {5, 5}));
}

BOOST_AUTO_TEST_CASE(gradients_of_different_shapes_are_never_added_to_each_other) {
  const bp::Tensor a = leaf({1.0, 2.0});
  const auto slopes = recorded_gradients(a, leaf({3.0, 4.0, 5.0}));
  const bp::Tensor loss = bp::sum(2 * slopes[0]) + bp::sum(5 * slopes[1]);
  const auto grads = bp::grad(loss, slopes, {.retain_graph = true});
  BOOST_TEST(is_close(grads[0], {2, 2}));
  BOOST_TEST(is_close(grads[1], {5, 5, 5}));
  CHECK_FAILS(bp::grad(loss, a), "product_of_sums", "first-order");
}

// Only a sanitizer can tell if their gradients are added up before the error comes.
BOOST_AUTO_TEST_CASE(intermediates_of_different_shapes_refuse_a_second_derivative) {
  const bp::Tensor x = leaf({1.0, 2.0, 3.0});
  const bp::Tensor slope = bp::grad(bp::sum(SquareFromIntermediates::apply(x)), x, {.create_graph = true});
  BOOST_TEST(is_close(slope, {2, 4, 6}));
  CHECK_FAILS(bp::grad(bp::sum(slope * slope), x), "square_from_intermediates", "first-order");
}

BOOST_AUTO_TEST_SUITE_END()
