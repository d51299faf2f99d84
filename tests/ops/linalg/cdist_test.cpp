#include "ops/linalg/matrices.hpp"

namespace {

bp::Tensor plain_distances(const bp::Tensor& a, const bp::Tensor& b, double p) {
  return bp::vector_norm(bp::unsqueeze(a, -2) - bp::unsqueeze(b, -3), p, -1);
}

/// The values and the gradients of the plain formula, from both backwards.
void check_like_plain_distances(const bp::Tensor& left, const bp::Tensor& right, double p, double tolerance) {
  const bp::Tensor a = left.clone().requires_grad(true);
  const bp::Tensor b = right.clone().requires_grad(true);
  const bp::Tensor want = plain_distances(a, b, p);
  BOOST_TEST(is_close(bp::cdist(a, b, p), want, tolerance), "p " << p);
  const bp::Tensor upstream = bp::randn(want.shape(), want.dtype());
  const auto gradients = bp::grad({want}, {a, b}, {upstream});
  for (const bool create_graph : {false, true}) {
    const auto got = bp::grad({bp::cdist(a, b, p)}, {a, b}, {upstream}, {.create_graph = create_graph});
    for (std::size_t i = 0; i < 2; ++i)
      BOOST_TEST(is_close(got[i], gradients[i], 0, tolerance * bp::amax(bp::abs(gradients[i])).item()), "p " << p);
  }
}

constexpr std::array distance_orders{0.5, 1.0, 2.0, 3.5, matrices::infinity};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(pairwise_distances, matrices::Seeded<3>)

BOOST_AUTO_TEST_CASE(cdist_is_right_past_every_tile_and_block) {
  for (const double p : distance_orders) {
    check_like_plain_distances(matrices::random({2, 19, 9}), matrices::random({70, 9}), p, 1e-12);
    check_like_plain_distances(matrices::random({9, 300}), matrices::random({2, 300}), p, 1e-12);
  }
  check_like_plain_distances(matrices::random({300, 3}), matrices::random({150, 3}), 2, 1e-12);
}

BOOST_AUTO_TEST_CASE(close_points_far_from_the_origin_keep_their_digits_and_equal_ones_get_no_gradient) {
  const bp::Tensor points = 1000 + 1e-3 * bp::randn({30, 4}, bp::float32);
  for (const double p : distance_orders) check_like_plain_distances(points, points, p, 1e-5);
}

BOOST_AUTO_TEST_CASE(cdist_is_right_where_squares_would_leave_the_range) {
  for (const double p : {2.0, 3.5}) {
    for (const double scale : {1e-250, 1e250})
      check_like_plain_distances(scale * matrices::random({5, 3}), scale * matrices::random({6, 3}), p, 1e-13);
    for (const double scale : {1e-30, 1e30})
      check_like_plain_distances(scale * bp::randn({5, 3}), scale * bp::randn({6, 3}), p, 1e-5);
  }
}

BOOST_AUTO_TEST_CASE(the_second_derivative_of_a_kernel_matrix_is_right_for_close_points) {
  const bp::Tensor x = (1e9 + matrices::random({12, 3})).requires_grad(true);
  const bp::Tensor direction = matrices::random({12, 3});
  const auto hessian_times_direction = [&](const bp::Tensor& distances) {
    return bp::grad(bp::sum(bp::grad(bp::sum(bp::exp(-distances)), x, {.create_graph = true}) * direction), x);
  };
  BOOST_TEST(
      is_close(hessian_times_direction(bp::cdist(x, x)), hessian_times_direction(plain_distances(x, x, 2)), 0, 1e-12));
}

BOOST_AUTO_TEST_SUITE_END()
