#include "support/expect.hpp"

namespace {

bp::Tensor with_gradient(const bp::NestedList& values, bp::DType dtype = bp::float64) {
  const bp::Tensor gradient = bp::tensor(values, dtype);
  bp::Tensor parameter = bp::zeros(gradient.shape(), dtype).requires_grad(true);
  parameter.set_grad(gradient);
  return parameter;
}

}  // namespace

BOOST_AUTO_TEST_CASE(clipping_by_norm_scales_all_gradients_alike_and_each_once) {
  const bp::Tensor a = with_gradient({3.0, 4.0});
  const bp::Tensor b = with_gradient(-12.0, bp::float32);
  BOOST_TEST(bp::clip_grad_norm({a, b, leaf(1.0), a}, 26) == 13);
  BOOST_TEST(is_close(a.grad(), {3.0, 4.0}, 0));
  BOOST_TEST(bp::clip_grad_norm({a, b, a}, 6.5) == 13);
  BOOST_TEST(is_close(a.grad(), {1.5, 2.0}));
  BOOST_TEST(bp::clip_grad_norm({a, b}, 3, INFINITY) == 6);
  BOOST_TEST(is_close(b.grad(), -3.0));
}

BOOST_AUTO_TEST_CASE(clipping_copes_with_a_norm_beyond_float32_and_reports_a_nan) {
  const bp::Tensor huge = with_gradient({2.4e38, 3.2e38}, bp::float32);
  bp::clip_grad_norm({huge}, 1);
  BOOST_TEST(is_close(huge.grad(), {0.6, 0.8}, 1e-5));
  const bp::Tensor spoilt = with_gradient({NAN, 5.0});
  BOOST_TEST(std::isnan(bp::clip_grad_norm({spoilt}, 1)));
  BOOST_TEST(is_close(spoilt.grad(), {NAN, 5.0}));
}

BOOST_AUTO_TEST_CASE(clipping_by_value_clamps_each_element) {
  const bp::Tensor x = with_gradient({-3.0, 0.5, 4.0});
  bp::clip_grad_value({x}, 1);
  BOOST_TEST(is_close(x.grad(), {-1.0, 0.5, 1.0}));
  CHECK_FAILS(bp::clip_grad_value({x}, -1), "limit must not be negative");
}

BOOST_AUTO_TEST_CASE(clipping_is_right_where_the_norm_or_the_ratio_leaves_the_dtype) {
  const std::array<std::tuple<bp::DType, double, double>, 5> cases{{{bp::float32, 1e37, 1e-10},
                                                                    {bp::float32, 1e-30, 1e-31},
                                                                    {bp::float64, 1e300, 1e-30},
                                                                    {bp::float64, 1e300, 1},
                                                                    {bp::float64, 1e-300, 1e-301}}};
  for (const auto& [dtype, scale, limit] : cases) {
    for (const auto& [order, norm] : {std::pair{2.0, 5.0}, {1.0, 7.0}, {3.0, std::cbrt(91.0)}}) {
      const bp::Tensor x = with_gradient({3 * scale, 4 * scale}, dtype);
      BOOST_TEST(is_close(bp::scalar(bp::clip_grad_norm({x}, limit, order)), norm * scale, 1e-5));
      BOOST_TEST(is_close(x.grad(), {3 / norm * limit, 4 / norm * limit}, 1e-5));
    }
  }
}
