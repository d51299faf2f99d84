#include "ops/linalg/matrices.hpp"

namespace {

using ScalarOfMatrix = std::function<bp::Tensor(const bp::Tensor&)>;

bp::Tensor orthonormal_columns(int64_t rows, int64_t columns) { return bp::qr(matrices::random({rows, columns}))[0]; }

/// Its repeated eigenvalues differ by rounding errors.
bp::Tensor with_eigenvalues(const bp::Tensor& values) {
  const bp::Tensor q = orthonormal_columns(values.size(-1), values.size(-1));
  return bp::matmul(q * bp::unsqueeze(values, -2), q.T());
}

bp::Tensor gradient_at(const ScalarOfMatrix& f, const bp::Tensor& point) {
  const bp::Tensor a = point.clone().requires_grad(true);
  return bp::grad(f(a), a);
}

bp::Tensor hessian_times(const ScalarOfMatrix& f, const bp::Tensor& point, const bp::Tensor& direction) {
  const bp::Tensor a = point.clone().requires_grad(true);
  return bp::grad(bp::sum(bp::grad(f(a), a, {.create_graph = true}) * direction), a);
}

/// `plain` is the same function, written without a decomposition.
bp::testing::Verdict same_hessian(const ScalarOfMatrix& f, const ScalarOfMatrix& plain, const bp::Tensor& point,
                                  double tolerance) {
  const bp::Tensor direction = bp::randn(point.shape(), point.dtype());
  const bp::Tensor want = hessian_times(plain, point, direction);
  return is_close(hessian_times(f, point, direction), want, 0, tolerance * bp::amax(bp::abs(want)).item());
}

bool has_nan(const bp::Tensor& x) { return bp::any(bp::isnan(x)).item<bool>(); }
bp::Tensor symmetrised(const bp::Tensor& a) { return (a + a.T()) / 2; }
bp::Tensor squared_eigenvalues(const bp::Tensor& a) { return bp::sum(bp::square(bp::eigvalsh(a))); }

}  // namespace

BOOST_FIXTURE_TEST_SUITE(repeated_values, matrices::Seeded<1>)

BOOST_AUTO_TEST_CASE(the_hessian_of_the_squared_eigenvalues_is_twice_the_identity) {
  const bp::Tensor a = bp::tensor({{3, 1, 1}, {1, 3, 1}, {1, 1, 3}}, bp::float64);
  const bp::Tensor direction = bp::diag_embed(bp::tensor({1.0, 0.0, 0.0}));
  for (const double scale : {1.0, 1e-100, 1e100, 0.0})
    BOOST_TEST(is_close(hessian_times(squared_eigenvalues, a * scale, direction), 2 * direction, 0, 1e-14));
  const bp::Tensor single = direction.to(bp::float32);
  BOOST_TEST(is_close(hessian_times(squared_eigenvalues, a.to(bp::float32), single), 2 * single, 0, 1e-5));
}

BOOST_AUTO_TEST_CASE(functions_of_eigenvalues_have_right_hessians_at_every_gap) {
  const ScalarOfMatrix log_det = [](const bp::Tensor& a) { return bp::sum(bp::log(bp::eigh(a)[0])); };
  const ScalarOfMatrix plain_log_det = [](const bp::Tensor& a) { return bp::sum(bp::slogdet(symmetrised(a))[1]); };
  const ScalarOfMatrix soft_max = [](const bp::Tensor& a) { return bp::logsumexp(bp::eigvalsh(a)); };
  const ScalarOfMatrix plain_soft_max = [](const bp::Tensor& a) {
    return bp::log(bp::sum(bp::trace(bp::matrix_exp(symmetrised(a)))));
  };
  for (const double gap : {0.0, 1e-15, 1e-13, 1e-11, 1e-9, 1e-7, 1e-5}) {
    const bp::Tensor values = bp::tensor({{1.0, 1 + gap, 1 + 2 * gap, 3.0, 3 + gap}, {0.5, 1.0, 2.0, 2 + gap, 4.0}});
    for (const bp::Tensor& a : {with_eigenvalues(values), bp::diag_embed(values)}) {
      BOOST_TEST(same_hessian(log_det, plain_log_det, a, 1e-7));
      BOOST_TEST(same_hessian(soft_max, plain_soft_max, a, 1e-7));
      BOOST_TEST(same_hessian(soft_max, plain_soft_max, a.to(bp::float32), 1e-4));
    }
  }
}

BOOST_AUTO_TEST_CASE(functions_of_singular_values_have_right_hessians_at_repeats_and_at_zero) {
  const ScalarOfMatrix plain = [](const bp::Tensor& a) {
    return bp::sum(bp::log(bp::det(bp::matmul(a.T(), a) + bp::eye(a.size(-1), a.dtype()))));
  };
  const ScalarOfMatrix of_values = [](const bp::Tensor& a) { return bp::sum(bp::log1p(bp::square(bp::svdvals(a)))); };
  const ScalarOfMatrix of_svd = [](const bp::Tensor& a) { return bp::sum(bp::log1p(bp::square(bp::svd(a)[1]))); };
  for (const auto& [rows, columns] : {std::pair{4, 4}, {6, 4}, {4, 6}}) {
    for (const bp::Tensor& values : {bp::tensor({2, 2, 2, 2}), bp::tensor({3, 3, 0, 0}), bp::tensor({3, 2, 1, 0})}) {
      const bp::Tensor a = bp::matmul(orthonormal_columns(rows, 4) * values, orthonormal_columns(columns, 4).T());
      BOOST_TEST(same_hessian(of_values, plain, a, 1e-12));
      BOOST_TEST(same_hessian(of_svd, plain, a, 1e-12));
    }
  }
}

BOOST_AUTO_TEST_CASE(transforms_and_checkpoints_get_the_hessian_at_repeated_values) {
  const bp::Tensor a = with_eigenvalues(bp::tensor({1.0, 1.0, 2.0}));
  const bp::Tensor direction = symmetrised(matrices::random({3, 3}));
  const bp::Tensor hessian = bp::reshape(bp::hessian(squared_eigenvalues)(a), {9, 9});
  BOOST_TEST(is_close(bp::matmul(hessian, bp::reshape(direction, {9})), 2 * bp::reshape(direction, {9}), 0, 1e-13));
  const ScalarOfMatrix checkpointed = [](const bp::Tensor& x) { return bp::checkpoint(squared_eigenvalues, x); };
  BOOST_TEST(is_close(hessian_times(checkpointed, a, direction), 2 * direction, 0, 1e-13));
}

BOOST_AUTO_TEST_CASE(a_hessian_that_does_not_exist_or_cannot_be_found_is_nan) {
  const bp::Tensor a = with_eigenvalues(bp::tensor({1.0, 1.0, 2.0}));
  const bp::Tensor direction = matrices::random({3, 3});
  const std::vector<ScalarOfMatrix> functions{
      [](const bp::Tensor& x) { return bp::eigvalsh(x)[0]; },
      [](const bp::Tensor& x) {
        return bp::sum(bp::square(bp::eigvalsh(x) - 1) * bp::tensor({1, 3, 1}));
      },
      [](const bp::Tensor& x) { return bp::sum(bp::eigvalsh(x * 1) * bp::eigvalsh(x + 0)); }};
  for (const ScalarOfMatrix& f : functions) BOOST_TEST(has_nan(hessian_times(f, a, direction)));

  const bp::Tensor x = a.clone().requires_grad(true);
  bp::Tensor derivative = bp::sum(bp::exp(bp::eigvalsh(x)));
  for (int order = 1; order <= 3; ++order) {
    derivative = bp::sum(bp::grad(derivative, x, {.create_graph = true}) * direction);
    BOOST_TEST(has_nan(derivative) == (order == 3));
  }
}

BOOST_AUTO_TEST_CASE(gradients_through_vectors_are_nan_where_values_repeat_to_rounding) {
  const ScalarOfMatrix by_eigh = [](const bp::Tensor& a) {
    const auto [w, v] = bp::eigh(a);
    return bp::matmul(v * bp::sqrt(w), v.T())[{0, 1}];
  };
  const ScalarOfMatrix by_svd = [](const bp::Tensor& a) {
    const auto [u, s, vh] = bp::svd(a);
    return bp::matmul(u * s, vh)[{0, 1}];
  };
  for (const bp::DType dtype : {bp::float32, bp::float64}) {
    for (const double scale : {1e-20, 1.0, 1e20}) {
      for (const ScalarOfMatrix& f : {by_eigh, by_svd}) {
        BOOST_TEST(has_nan(gradient_at(f, (with_eigenvalues(bp::tensor({1.0, 1.0, 2.0})) * scale).to(dtype))));
        BOOST_TEST(!has_nan(gradient_at(f, (with_eigenvalues(bp::tensor({1.0, 1.001, 2.0})) * scale).to(dtype))));
      }
    }
  }
  BOOST_TEST(has_nan(gradient_at(by_svd, bp::matmul(matrices::random({4, 1}), matrices::random({1, 2})))));
}

BOOST_AUTO_TEST_CASE(a_vector_of_a_simple_value_has_a_gradient_beside_others_that_repeat_to_rounding) {
  const ScalarOfMatrix f = [](const bp::Tensor& a) { return bp::eigh(a)[1][{0, -1}]; };
  const auto at_gap = [&](double gap) {
    return gradient_at(f, bp::tensor({{1.0, 0.0, 0.0}, {0.0, 1 + gap, 0.0}, {0.0, 0.0, 3.0}}));
  };
  BOOST_TEST(is_close(at_gap(1e-15), {{0.0, 0.0, 0.25}, {0.0, 0.0, 0.0}, {0.25, 0.0, 0.0}}, 0, 1e-15));
  BOOST_TEST(has_nan(at_gap(0)));
}

BOOST_AUTO_TEST_CASE(pinv_and_lstsq_have_right_hessians_at_repeated_singular_values) {
  const bp::Tensor b = matrices::random({5, 2});
  const ScalarOfMatrix plain = [&](const bp::Tensor& a) {
    return bp::sum(bp::sin(bp::solve(bp::matmul(a.T(), a), bp::matmul(a.T(), b))));
  };
  const bp::Tensor point = orthonormal_columns(5, 3);
  BOOST_TEST(same_hessian([&](const bp::Tensor& a) { return bp::sum(bp::sin(bp::lstsq(a, b))); }, plain, point, 1e-12));
  BOOST_TEST(same_hessian([&](const bp::Tensor& a) { return bp::sum(bp::sin(bp::matmul(bp::pinv(a), b))); }, plain,
                          point, 1e-12));
}

BOOST_AUTO_TEST_SUITE_END()
