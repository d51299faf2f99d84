#include "support/expect.hpp"

namespace init = bp::nn::init;

BOOST_AUTO_TEST_CASE(initialisers_have_their_stated_spread) {
  bp::manual_seed(1);
  // The fan in is 500, and the fan out 1000.
  const bp::nn::Parameter weight(bp::empty({100, 50, 10}));
  const auto has_variance = [](const bp::Tensor& x, double variance) {
    return is_close(bp::mean(x * x), variance, 0.02);
  };
  BOOST_TEST(has_variance(init::xavier_uniform(weight, 2), 4 * 2.0 / 1500));
  BOOST_TEST(has_variance(init::xavier_normal(weight), 2.0 / 1500));
  BOOST_TEST(has_variance(init::kaiming_uniform(weight), 2.0 / 500));
  BOOST_TEST(has_variance(init::kaiming_normal(weight, 1), 1.0 / 500));
  BOOST_TEST(has_variance(init::uniform(weight, 1, 4) - 2.5, 0.75));
  BOOST_TEST(has_variance(init::truncated_normal(weight, 1, 3) - 1, 9 * 0.77374));
  BOOST_TEST(has_variance(init::truncated_normal(weight, 0, 1, 0.9), 0.24202));
  BOOST_TEST(has_variance(bp::nn::Conv2d(50, 100, {5, 2}).weight, 1.0 / 1500));
  BOOST_TEST(has_variance(bp::nn::ConvTranspose3d(200, 50, {5, 2, 1}, {.groups = 2}).weight, 1.0 / 750));
  CHECK_FAILS(init::xavier_normal(bp::empty({3})), "init::xavier_normal: a weight is");
}

BOOST_AUTO_TEST_CASE(orthogonal_weights_are_orthonormal_along_their_shorter_side) {
  const bp::Tensor wide = bp::reshape(init::orthogonal(bp::empty({3, 4, 2}, bp::float64), 2), {3, 8});
  BOOST_TEST(is_close(bp::matmul(wide, wide.T()), 4 * bp::eye(3, bp::float64), 0, 1e-14));
  const bp::Tensor tall = init::orthogonal(bp::empty({5, 2}, bp::float64));
  BOOST_TEST(is_close(bp::matmul(tall.T(), tall), bp::eye(2, bp::float64), 0, 1e-14));
}
