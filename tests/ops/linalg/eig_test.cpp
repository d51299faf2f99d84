#include "ops/linalg/matrices.hpp"

namespace {

using LossOfMatrix = std::function<bp::Tensor(const bp::Tensor&)>;

bp::Tensor similar_to(const bp::Tensor& a) {
  const bp::Tensor basis = bp::eye(a.size(0), bp::float64) + 0.2 * matrices::random(a.shape());
  return bp::matmul(bp::matmul(basis, a), bp::inv(basis));
}

bp::Tensor gradient_of(const LossOfMatrix& loss, const bp::Tensor& point) {
  const bp::Tensor a = point.clone().requires_grad(true);
  return bp::grad(loss(a), a);
}

bool is_all_nan(const bp::Tensor& x) { return bp::all(bp::isnan(x)).item<bool>(); }

/// The trace of a^2.
bp::Tensor sum_of_squared_values(const bp::Tensor& a) {
  const bp::Tensor w = bp::eigvals(a);
  return bp::sum(bp::real(w * w));
}

bp::Tensor last_value(const bp::Tensor& a) { return bp::real(bp::eigvals(a)[-1]); }
bp::Tensor sum_of_last_vector(const bp::Tensor& a) { return bp::sum(bp::real(bp::eig(a)[1].T()[-1])); }

}  // namespace

BOOST_FIXTURE_TEST_SUITE(general_eigenproblems, matrices::Seeded<2>)

BOOST_AUTO_TEST_CASE(eig_gives_sorted_values_and_unit_vectors_whose_largest_entry_is_positive) {
  for (const bp::DType dtype : {bp::float64, bp::complex128}) {
    const bp::Tensor a = bp::randn({2, 90, 90}, dtype);
    const auto [w, v] = bp::eig(a);
    BOOST_TEST(is_close(bp::matmul(a, v), v * bp::unsqueeze(w, -2), 0, 1e-12));
    BOOST_TEST(is_close(bp::eigvals(a), w, 0, 1e-11));
    BOOST_TEST(bp::all(bp::diff(bp::real(w)) >= 0).item<bool>());
    BOOST_TEST(is_close(bp::vector_norm(bp::abs(v), 2, -2), bp::ones({2, 90}, bp::float64)));
    BOOST_TEST(is_close(bp::amax(bp::real(v), -2), bp::amax(bp::abs(v), -2)));
  }
}

BOOST_AUTO_TEST_CASE(the_gradient_of_eigvals_follows_its_own_order_where_rounding_decides_that) {
  const bp::Tensor x = matrices::random({80, 80});
  const bp::Tensor skew = x - x.T();
  BOOST_TEST(is_close(gradient_of(sum_of_squared_values, skew), 2 * skew.T(), 0, 1e-11));
}

BOOST_AUTO_TEST_CASE(a_defective_matrix_has_no_gradient_however_rounding_splits_its_values) {
  for (const int64_t size : {2, 3, 6}) {
    for (const double value : {0.0, 2.0}) {
      const bp::Tensor jordan =
          value * bp::eye(size, bp::float64) + bp::diag_embed(bp::ones({size - 1}, bp::float64), 1);
      for (int trial = 0; trial < 6; ++trial) {
        const bp::Tensor a = (trial == 0 ? jordan : similar_to(jordan)).to(trial < 4 ? bp::float64 : bp::float32);
        for (const LossOfMatrix loss : {last_value, sum_of_squared_values, sum_of_last_vector})
          BOOST_TEST(is_all_nan(gradient_of(loss, a)), "size " << size << ", value " << value << ", trial " << trial);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_defective_matrix_leaves_the_rest_of_its_batch_alone) {
  const bp::Tensor plain = matrices::random({3, 3});
  const bp::Tensor nilpotent = bp::diag_embed(bp::ones({2}, bp::float64), 1);
  const bp::Tensor gradient = gradient_of(sum_of_squared_values, bp::stack({nilpotent, plain}));
  BOOST_TEST(is_all_nan(gradient[0]));
  BOOST_TEST(is_close(gradient[1], 2 * plain.T(), 0, 1e-12));
}

BOOST_AUTO_TEST_CASE(repeated_values_with_independent_vectors_have_a_gradient_only_if_they_are_treated_alike) {
  const bp::Tensor a = similar_to(bp::diag_embed(bp::tensor({1.0, 1.0, 3.0})));
  BOOST_TEST(is_close(gradient_of(sum_of_squared_values, a), 2 * a.T(), 0, 1e-12));
  BOOST_TEST(is_all_nan(gradient_of(last_value, -a)));
  BOOST_TEST(is_all_nan(gradient_of(sum_of_last_vector, -a)));

  const bp::Tensor step = 1e-6 * matrices::random({3, 3});
  BOOST_TEST(is_close(bp::sum(gradient_of(sum_of_last_vector, a) * step),
                      (sum_of_last_vector(a + step) - sum_of_last_vector(a - step)) / 2, 1e-7));
}

BOOST_AUTO_TEST_CASE(a_second_derivative_at_repeated_values_is_nan_and_not_zero) {
  const bp::Tensor a = bp::zeros({2, 2}, bp::float64).requires_grad(true);
  const bp::Tensor gradient = bp::grad(sum_of_squared_values(a), a, {.create_graph = true});
  BOOST_TEST(is_all_nan(bp::grad(gradient[0][1], a)));
}

BOOST_AUTO_TEST_CASE(close_values_and_bad_units_are_not_taken_for_repeated_values) {
  const bp::Tensor close = similar_to(bp::diag_embed(bp::tensor({0.0, 1.0, 1 + 1e-9})));
  BOOST_TEST(is_close(bp::trace(gradient_of(last_value, close)), bp::tensor(1.0), 1e-9));

  const bp::Tensor a = matrices::random({4, 4});
  const bp::Tensor units = bp::tensor({1e-9, 1.0, 1e12, 1e3});
  const bp::Tensor ratios = bp::outer(units, 1 / units);
  BOOST_TEST(is_close(gradient_of(last_value, a * ratios) * ratios, gradient_of(last_value, a), 0, 1e-10));
}

BOOST_AUTO_TEST_SUITE_END()
