#include "ops/linalg/matrices.hpp"

BOOST_FIXTURE_TEST_SUITE(matrix_exponential, matrices::Seeded<1>)

BOOST_AUTO_TEST_CASE(matrix_exp_turns_by_small_and_large_angles_to_rounding) {
  for (const double angle : {1e-200, 1e-9, 1e-3, 0.06, 0.99, 1.01, 7.0, 1000.0}) {
    const double cosine = std::cos(angle);
    const double sine = std::sin(angle);
    BOOST_TEST(is_close(bp::matrix_exp(bp::tensor({{0.0, -angle}, {angle, 0.0}})), {{cosine, -sine}, {sine, cosine}},
                        1e-15 * std::max(angle, 1.0)));
  }
}

BOOST_AUTO_TEST_CASE(matrix_exp_is_not_spoilt_by_a_large_entry_off_the_diagonal) {
  BOOST_TEST(is_close(bp::matrix_exp(bp::tensor({{1.0, 1e15}, {0.0, -1.0}})),
                      {{std::exp(1.0), 1e15 * std::sinh(1.0)}, {0.0, std::exp(-1.0)}}, 2e-15));
}

BOOST_AUTO_TEST_CASE(matrix_exp_keeps_slow_and_decayed_rates_beside_a_fast_one) {
  for (const double fast : {-1e12, -1e300}) {
    const bp::Tensor rates = bp::tensor({fast, -50.0, 0.3});
    BOOST_TEST(is_close(bp::matrix_exp(bp::diag_embed(rates)), bp::diag_embed(bp::exp(rates)), 1e-13));
  }
}

BOOST_AUTO_TEST_CASE(matrix_exp_agrees_with_the_eigenvalues_of_a_large_matrix) {
  const bp::Tensor a = matrices::positive_definite(60);
  const auto [w, v] = bp::eigh(a);
  BOOST_TEST(is_close(bp::matrix_exp(-3 * a), bp::matmul(v * bp::exp(-3 * w), v.T()), 0, 1e-14));
}

BOOST_AUTO_TEST_CASE(matrix_exps_gradient_is_linear_in_any_upstream) {
  const bp::Tensor a = matrices::random({3, 3}).requires_grad(true);
  const bp::Tensor upstream = matrices::random({3, 3});
  const auto gradient_for = [&](double scale) {
    return bp::grad({bp::matrix_exp(a)}, {a}, {upstream * scale})[0] / scale;
  };
  BOOST_TEST(is_close(gradient_for(1e250), gradient_for(1), 0, 1e-13));
  BOOST_TEST(is_close(gradient_for(1e-250), gradient_for(1), 0, 1e-13));
}

BOOST_AUTO_TEST_CASE(matrix_exp_passes_nan_on_to_its_own_item_alone) {
  BOOST_TEST(is_close(bp::matrix_exp(bp::tensor({{{matrices::not_a_number}}, {{0.0}}})),
                      bp::tensor({{{matrices::not_a_number}}, {{1.0}}})));
}

BOOST_AUTO_TEST_SUITE_END()
