#include "support/expect.hpp"

BOOST_AUTO_TEST_CASE(directions_are_right_where_squares_would_leave_the_range) {
  for (const double scale : {1e200, 1e-200}) {
    const bp::Tensor x = bp::tensor({{3.0, 4.0}}, bp::float64) * scale;
    BOOST_TEST(is_close(bp::normalize(x, 2, 1, 0), {{0.6, 0.8}}));
    BOOST_TEST(is_close(bp::cosine_similarity(x, bp::flip(x, 1), 1, 0), {0.96}));
  }
}

BOOST_AUTO_TEST_CASE(cosine_similarity_has_its_true_slope_where_a_norm_is_below_eps) {
  const bp::Tensor a = leaf({0.125, 0.25});
  const bp::Tensor cosine = bp::cosine_similarity(a, bp::tensor({3.0, 4.0}), 0, 0.5);
  BOOST_TEST(is_close(cosine, 0.55));
  BOOST_TEST(is_close(bp::grad(cosine, a), {1.2, 1.6}));
}
