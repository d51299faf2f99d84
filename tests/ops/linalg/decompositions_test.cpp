#include "ops/linalg/matrices.hpp"

namespace {

bp::testing::Verdict has_orthonormal_columns(const bp::Tensor& q) {
  const bp::Tensor gram = bp::matmul(q.T(), q);
  return is_close(gram, bp::eye(q.size(-1), q.dtype()).broadcast_to(gram.shape()), 0, 1e-13);
}

bool largest_entries_are_positive(const bp::Tensor& vectors) {
  return bp::all(bp::amax(vectors, -2) == bp::amax(bp::abs(vectors), -2)).item<bool>();
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(decompositions, matrices::Seeded<2>)

BOOST_AUTO_TEST_CASE(svd_and_qr_rebuild_tall_wide_and_many_matrices) {
  for (const bp::Shape& shape : {bp::Shape{130, 70}, bp::Shape{70, 130}, bp::Shape{300, 5, 4}}) {
    const bp::Tensor a = matrices::random(shape);
    const auto [u, s, vh] = bp::svd(a);
    BOOST_TEST(is_close(bp::matmul(u * bp::unsqueeze(s, -2), vh), a, 0, 1e-12));
    BOOST_TEST(is_close(bp::svdvals(a), s, 0, 1e-12));
    BOOST_TEST(has_orthonormal_columns(u));
    BOOST_TEST(largest_entries_are_positive(u));

    const auto [q, r] = bp::qr(a);
    BOOST_TEST(is_close(bp::matmul(q, r), a, 0, 1e-12));
    BOOST_TEST(has_orthonormal_columns(q));
    BOOST_TEST(is_close(bp::triu(r), r));
    BOOST_TEST(bp::all(bp::diagonal(r) > 0).item<bool>());
  }
}

BOOST_AUTO_TEST_CASE(eigh_rebuilds_the_symmetric_part) {
  const bp::Tensor a = matrices::random({110, 110});
  const auto [w, v] = bp::eigh(a);
  BOOST_TEST(is_close(bp::matmul(v * w, v.T()), (a + a.T()) / 2, 0, 1e-12));
  BOOST_TEST(is_close(bp::eigvalsh(a), w, 0, 1e-12));
  BOOST_TEST(largest_entries_are_positive(v));
}

BOOST_AUTO_TEST_CASE(gradients_of_values_alone_are_finite_where_values_repeat) {
  const bp::Tensor identity = bp::eye(3, bp::float64);
  const bp::Tensor a = (2 * identity).requires_grad(true);
  for (const bp::Tensor& values : {bp::eigvalsh(a), bp::eigh(a)[0], bp::svdvals(a), bp::svd(a)[1]}) {
    BOOST_TEST(is_close(bp::grad(bp::sum(values), a), identity, 0, 1e-15));
  }
}

BOOST_AUTO_TEST_CASE(svds_gradient_scales_where_squares_would_overflow) {
  const bp::Tensor a = matrices::random({4, 3});
  const bp::Tensor weights = matrices::random({4, 3});
  const auto gradient_at = [&](double scale) {
    const bp::Tensor scaled = (a * scale).requires_grad(true);
    return bp::grad(bp::sum(bp::svd(scaled)[0] * weights), scaled) * scale;
  };
  BOOST_TEST(is_close(gradient_at(1e200), gradient_at(1), 0, 1e-12));
  BOOST_TEST(is_close(gradient_at(1e-200), gradient_at(1), 0, 1e-12));
}

BOOST_AUTO_TEST_CASE(pinvs_gradient_is_right_while_a_low_rank_stays_the_same) {
  for (const auto& [rows, columns] : {std::pair{6, 4}, {4, 6}}) {
    const bp::Tensor left = matrices::random({rows, 2}).requires_grad(true);
    const bp::Tensor right = matrices::random({2, columns}).requires_grad(true);
    const bp::Tensor got = bp::pinv(bp::matmul(left, right));
    const bp::Tensor want =
        bp::matmul(bp::solve(bp::matmul(right, right.T()), right).T(), bp::solve(bp::matmul(left.T(), left), left.T()));
    BOOST_TEST(is_close(got, want, 0, 1e-12));
    const bp::Tensor upstream = matrices::random(got.shape());
    const auto got_grads = bp::grad({got}, {left, right}, {upstream});
    const auto want_grads = bp::grad({want}, {left, right}, {upstream});
    BOOST_TEST(is_close(got_grads[0], want_grads[0], 0, 1e-11));
    BOOST_TEST(is_close(got_grads[1], want_grads[1], 0, 1e-11));
  }
}

BOOST_AUTO_TEST_CASE(a_matrix_too_large_for_lapack_is_refused) {
  CHECK_FAILS(bp::svdvals(bp::scalar(1.0).broadcast_to({50'000, 50'000})), "beyond LAPACK's 32-bit integers");
}

BOOST_AUTO_TEST_CASE(small_float32_vectors_are_right_to_the_last_digit) {
  const bp::Tensor a = (bp::eye(6, bp::float64) + 0.01 * matrices::positive_definite(6)).to(bp::float32);
  const bp::Tensor wide = a.to(bp::float64);
  BOOST_TEST(is_close(bp::svd(a)[0], bp::svd(wide)[0].to(bp::float32), 0, 2e-7));
  const bp::Tensor symmetric = (a + a.T()) / 2;
  BOOST_TEST(is_close(bp::eigh(symmetric)[1], bp::eigh(symmetric.to(bp::float64))[1].to(bp::float32), 0, 2e-7));
}

BOOST_AUTO_TEST_SUITE_END()
