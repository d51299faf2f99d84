#include <numbers>

#include "ops/linalg/matrices.hpp"

namespace {

/// The triple product of the rows.
bp::Tensor expanded_determinant(const bp::Tensor& a) {
  const auto rolled = [&](int64_t row, int64_t shift) { return bp::roll(a[row], -shift, 0); };
  return bp::sum(a[0] * (rolled(1, 1) * rolled(2, 2) - rolled(1, 2) * rolled(2, 1)));
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(determinants, matrices::Seeded<1>)

BOOST_AUTO_TEST_CASE(det_has_three_right_derivatives_at_every_rank) {
  for (const bp::Tensor& a :
       {leaf({{2, 1, 0}, {-1, 3, 1}, {4, 0, 2}}), leaf({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}),
        leaf({{0.1, 0.2, 0.3}, {0.4, 0.5, 0.6}, {0.7, 0.8, 0.9}}), leaf({{0, 1, 0}, {0, 0, 1}, {0, 0, 0}}),
        leaf({{0.1, 0.2, 0.7}, {0.3, 0.6, 2.1}, {0.7, 1.4, 4.9}}), leaf({{0, 0, 0}, {0, 0, 0}, {0, 0, 0}})}) {
    bp::Tensor got = bp::det(a);
    bp::Tensor want = expanded_determinant(a);
    for (int order = 1; order <= 3; ++order) {
      const bp::Tensor got_grad = bp::grad(got, a, {.create_graph = true});
      const bp::Tensor want_grad = bp::grad(want, a, {.create_graph = true});
      BOOST_TEST(is_close(got_grad, want_grad, 0, 1e-11));
      const bp::Tensor direction = matrices::random({3, 3});
      got = bp::sum(got_grad * direction);
      want = bp::sum(want_grad * direction);
    }
  }
}

BOOST_AUTO_TEST_CASE(det_survives_partial_products_beyond_range) {
  const bp::Tensor a = bp::diag_embed(bp::tensor({1e200, 1e200, 1e-200, -1e-200})).requires_grad(true);
  BOOST_TEST(is_close(bp::det(a), -1.0));
  BOOST_TEST(is_close(bp::diagonal(bp::grad(bp::det(a), a)), {-1e-200, -1e-200, -1e200, 1e200}));
}

BOOST_AUTO_TEST_CASE(dets_gradient_is_right_where_det_underflows) {
  const bp::Tensor a = leaf({{1e-200, 0.0}, {0.0, 2e-200}});
  BOOST_TEST(is_close(bp::grad(bp::det(a), a), {{2e-200, 0.0}, {0.0, 1e-200}}));
}

BOOST_AUTO_TEST_CASE(slogdet_is_accurate_near_one_and_far_from_it) {
  BOOST_TEST(is_close(bp::slogdet(bp::tensor({{1 + 0x1p-40}}))[1], std::log1p(0x1p-40)));
  BOOST_TEST(is_close(bp::slogdet(bp::eye(40, bp::float64) * 1e-300)[1], -12000 * std::numbers::ln10));
}

BOOST_AUTO_TEST_CASE(slogdet_of_a_singular_matrix_has_a_value_but_no_gradient) {
  const bp::Tensor a = leaf({{1, 2}, {2, 4}});
  const auto results = bp::slogdet(a);
  BOOST_TEST(is_close(results[0], 0.0));
  BOOST_TEST(is_close(results[1], -matrices::infinity));
  CHECK_FAILS(results[1].backward(), "slogdet backward", "singular");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_CASE(a_float32_second_derivative_of_det_keeps_a_small_entry_beside_large_ones) {
  const bp::Tensor a =
      bp::tensor({{-7e-4F, -79.2F, -6.8F}, {-6e-4F, -142.8F, -1.4e-4F}, {4e-4F, -3e-3F, 9e-6F}}).requires_grad(true);
  const bp::Tensor cofactors = bp::grad(bp::det(a), a, {.create_graph = true});
  // That cofactor is a[1, 1] a[2, 2] - a[1, 2] a[2, 1].
  BOOST_TEST(is_close(bp::grad(cofactors[{0, 0}], a), {{0.0, 0.0, 0.0}, {0.0, 9e-6, 3e-3}, {0.0, 1.4e-4, -142.8}}, 1e-6,
                      1e-10));
}
