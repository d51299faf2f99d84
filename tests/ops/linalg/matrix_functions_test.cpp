#include "ops/linalg/matrices.hpp"

namespace {

using OfMatrix = std::function<bp::Tensor(const bp::Tensor&)>;

bp::Tensor symmetric_with_spectrum(const bp::Tensor& values) {
  const bp::Tensor q = bp::qr(matrices::random({values.numel(), values.numel()}))[0];
  return bp::matmul(q * values, q.T());
}

/// f(a), its gradient, and so on, each of them after a product with the next of some fixed symmetric directions.
std::vector<bp::Tensor> derivatives_up_to(int order, const OfMatrix& f, const bp::Tensor& point) {
  bp::Generator random(2);
  const bp::Tensor a = point.clone().requires_grad(true);
  std::vector<bp::Tensor> found{f((a + a.T()) / 2)};
  for (int k = 0; k < order; ++k) {
    const bp::Tensor direction = bp::randn(a.shape(), a.dtype(), random);
    found.push_back(bp::grad(bp::sum(found.back() * direction), a, {.create_graph = true}));
  }
  return found;
}

struct LogDeterminant : bp::Function<LogDeterminant> {
  static constexpr auto signature = "log_determinant(Tensor a) -> Tensor";

  static bp::Tensor forward(bp::Context& ctx, const bp::Tensor& a) {
    ctx.save(a);
    return bp::slogdet(a)[1];
  }
  /// A long way to the inverse.
  static bp::Tensor backward(const bp::Context& ctx, const bp::Tensor& grad) {
    const bp::Tensor& a = ctx.saved(0);
    return grad * bp::cholesky_solve(bp::matmul(bp::matrix_power(a, 2), bp::matrix_powerh(a, -2)), bp::cholesky(a));
  }
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(matrix_functions, matrices::Seeded<1>)

BOOST_AUTO_TEST_CASE(roots_logarithms_and_powers_have_four_right_derivatives_at_every_gap_between_eigenvalues) {
  // Each of these is the inverse.
  const std::vector<OfMatrix> inverses{
      [](const bp::Tensor& a) { return bp::matrix_power(bp::matrix_sqrth(a), -2); },
      [](const bp::Tensor& a) { return bp::matrix_exp(-bp::matrix_logh(a)); },
      [](const bp::Tensor& a) { return bp::matmul(bp::matrix_powerh(a, 1.3), bp::matrix_powerh(a, -2.3)); }};
  for (const double gap : {0.0, 1e-12, 1e-7, 1e-3, 0.02, 0.15}) {
    const bp::Tensor a = symmetric_with_spectrum(bp::tensor({1.0, 1 + gap, 1 + 2 * gap, 3.0}));
    const auto want = derivatives_up_to(
        4, [](const bp::Tensor& x) { return bp::inv(x); }, a);
    for (const OfMatrix& inverse : inverses) {
      const auto got = derivatives_up_to(4, inverse, a);
      for (std::size_t order = 0; order < want.size(); ++order) {
        BOOST_TEST(is_close(got[order], want[order], 0, 1e-11 * bp::amax(bp::abs(want[order])).item()),
                   "gap " << gap << ", order " << order);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(the_logarithm_and_the_inverse_root_of_a_covariance_keep_their_digits_whatever_the_units) {
  const bp::Tensor correlation = matrices::positive_definite(5);
  const bp::Tensor units = bp::tensor({1e-3, 1e9, 1e-12, 1.0, 1e4});
  const bp::Tensor a = (correlation * bp::outer(units, units)).requires_grad(true);
  const bp::Tensor log_determinant = bp::trace(bp::matrix_logh(a));
  BOOST_TEST(is_close(log_determinant, bp::slogdet(correlation)[1] + 2 * bp::sum(bp::log(units)), 1e-13));
  const bp::Tensor whitening = bp::matrix_powerh(a, -0.5);
  BOOST_TEST(is_close(bp::matmul(bp::matmul(whitening, a), whitening), bp::eye(5, bp::float64), 0, 1e-11));
}

BOOST_AUTO_TEST_CASE(a_singular_matrix_has_a_root_but_no_finite_gradient_and_no_logarithm) {
  for (int trial = 0; trial < 10; ++trial) {
    const bp::Tensor x =
        matrices::random({5, 2 + trial % 3}) * bp::tensor({{1.0}, {trial % 2 == 0 ? 1 : 1e3}, {1.0}, {1.0}, {1.0}});
    const bp::Tensor a = bp::matmul(x, x.T()).requires_grad(true);
    const bp::Tensor root = bp::matrix_sqrth(a);
    BOOST_TEST(is_close(bp::trace(root), bp::sum(bp::svdvals(x)), 1e-10));
    BOOST_TEST(!bp::any(bp::isfinite(bp::grad(bp::trace(root), a))).item<bool>());
    BOOST_TEST(is_close(bp::grad(bp::trace(bp::matrix_powerh(a, 1.5)), a), 1.5 * bp::matrix_sqrth(a), 1e-9, 1e-9));
    CHECK_FAILS(bp::matrix_logh(a), "singular");
    CHECK_FAILS(bp::matrix_powerh(a, -0.5), "singular");
  }
}

BOOST_AUTO_TEST_CASE(a_refusal_names_the_matrix_and_its_eigenvalues) {
  const bp::Tensor a = bp::diag_embed(bp::tensor({{1.0, 2.0}, {-3.0, 4.0}}));
  CHECK_FAILS(bp::matrix_sqrth(a), "a[1] is not positive semidefinite", "-3 to 4");
  CHECK_FAILS(bp::matrix_logh(a), "a[1] is not positive definite");
  CHECK_FAILS(bp::matrix_logh(a * matrices::infinity), "NaN or infinity");
  CHECK_FAILS(bp::matrix_powerh(a, matrices::not_a_number), "p must be a number");
}

BOOST_AUTO_TEST_CASE(a_backward_that_calls_a_power_or_a_solve_stays_differentiable) {
  const bp::Tensor a = matrices::positive_definite(3);
  const auto want = derivatives_up_to(
      2, [](const bp::Tensor& x) { return bp::slogdet(x)[1]; }, a);
  const auto got = derivatives_up_to(
      2, [](const bp::Tensor& x) { return LogDeterminant::apply(x); }, a);
  BOOST_TEST(is_close(got[2], want[2], 1e-10));
}

BOOST_AUTO_TEST_CASE(matrix_power_takes_the_extreme_exponents) {
  const bp::Tensor turn = bp::tensor({{0.0, -1.0}, {1.0, 0.0}});
  BOOST_TEST(is_close(bp::matrix_power(turn, std::numeric_limits<int64_t>::min()), {{1.0, 0.0}, {0.0, 1.0}}));
  BOOST_TEST(is_close(bp::matrix_power(turn, std::numeric_limits<int64_t>::max()), -turn));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_CASE(a_fractional_matrix_power_does_not_compile) {
  const auto compiles = [](auto n) { return requires(bp::Tensor a) { bp::matrix_power(a, n); }; };
  BOOST_TEST(compiles(2));
  BOOST_TEST(!compiles(0.5));
}
