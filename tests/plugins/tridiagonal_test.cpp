#include <cmath>

#include "support/expect.hpp"

namespace {

bp::Tensor solve(const bp::Tensor& lower, const bp::Tensor& diagonal, const bp::Tensor& upper, const bp::Tensor& b) {
  bp::load(SOURCE_DIR "/plugins/tridiagonal");
  return bp::call("tridiagonal_solve", lower, diagonal, upper, b);
}

/// The same through a dense matrix and LAPACK.
bp::Tensor solve_dense(const bp::Tensor& lower, const bp::Tensor& diagonal, const bp::Tensor& upper,
                       const bp::Tensor& b) {
  const int64_t n = diagonal.shape().back();
  const auto band = [n](const bp::Tensor& values, int64_t row, int64_t column) {
    const int64_t count = n - row - column;
    bp::Tensor placing = bp::zeros({count, n, n}, bp::float64);
    for (int64_t i = 0; i < count; ++i) placing.mutable_data<double>()[(i * n + i + row) * n + i + column] = 1;
    return bp::sum(bp::unsqueeze(bp::unsqueeze(values, -1), -1) * placing, {-3});
  };
  const bp::Tensor matrix = band(lower, 1, 0) + band(diagonal, 0, 0) + band(upper, 0, 1);
  return bp::sum(bp::inv(matrix) * bp::unsqueeze(b, -2), {-1});
}

bp::Tensor random_leaf(bp::Dims shape) { return bp::randn(shape, bp::float64).requires_grad(true); }

}  // namespace

BOOST_AUTO_TEST_CASE(values_and_gradients_of_broadcast_batches_match_a_dense_solve) {
  bp::api().seed_random(1);
  for (const int64_t n : {1, 2, 3, 4, 9, 16}) {
    const std::vector<bp::Tensor> inputs{random_leaf({3, n - 1}), random_leaf({2, 1, n}), random_leaf({n - 1}),
                                         random_leaf({2, 3, n})};
    const bp::Tensor weights = bp::randn({2, 3, n}, bp::float64);
    const bp::Tensor got = solve(inputs[0], inputs[1], inputs[2], inputs[3]);
    const bp::Tensor want = solve_dense(inputs[0], inputs[1], inputs[2], inputs[3]);
    BOOST_TEST(is_close(got, want, 1e-9, 1e-11));
    for (const bp::Tensor& input : inputs) {
      const auto gradient = [&](const bp::Tensor& x) {
        return bp::grad(bp::sum(x * weights), input, {.retain_graph = true});
      };
      BOOST_TEST(is_close(gradient(got), gradient(want), 1e-9, 1e-10));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_zero_or_tiny_diagonal_is_pivoted_away) {
  for (const bp::DType dtype : {bp::float32, bp::float64}) {
    const bp::Tensor one = bp::ones({1}, dtype);
    for (const double corner : {0.0, 1e-20}) {
      const bp::Tensor x = solve(one, bp::tensor({corner, 1.0}, dtype), one, bp::tensor({1.0, 3.0}, dtype));
      BOOST_TEST(is_close(x, bp::tensor({2.0, 1.0}, dtype)));
    }
  }
}

BOOST_AUTO_TEST_CASE(one_matrix_serves_a_long_batch_of_poisson_problems) {
  constexpr int64_t n = 5000;
  const bp::Tensor loads = bp::rand({64, 1}, bp::float64);
  const bp::Tensor off = -bp::ones({n - 1}, bp::float64);
  bp::Tensor parabola = bp::zeros({n}, bp::float64);
  for (int64_t i = 0; i < n; ++i) parabola.mutable_data<double>()[i] = 0.5 * (i + 1) * (n - i);
  const bp::Tensor ones = bp::ones({n}, bp::float64);
  BOOST_TEST(is_close(solve(off, 2 * ones, off, loads * ones), loads * parabola, 1e-9));
}

BOOST_AUTO_TEST_CASE(a_nan_stays_in_its_own_system) {
  const bp::Tensor off = bp::zeros({1}, bp::float64);
  const bp::Tensor x = solve(off, leaf({{2.0, 4.0}, {std::nan(""), 1.0}}), off, leaf({2.0, 2.0}));
  BOOST_TEST(is_close(x, {{1.0, 0.5}, {std::nan(""), std::nan("")}}));
}

BOOST_AUTO_TEST_CASE(bad_systems_are_refused_with_the_cause) {
  const bp::Tensor one = bp::ones({1});
  const bp::Tensor two = bp::ones({2});
  CHECK_FAILS(solve(one, bp::tensor({{2.0, 1.0}, {1.0, 1.0}}), one, two),
              "tridiagonal_solve: matrix 1 of the batch is singular: column 1 has no pivot");
  CHECK_FAILS(solve(two, two, one, bp::ones({4, 2})), "n - 1, n, n - 1 and n",
              "lower is [2], diagonal is [2], upper is [1] and b is [4, 2]");
  CHECK_FAILS(solve(bp::ones({}), two, one, two), "lower is []");
  CHECK_FAILS(solve(bp::ones({0}), bp::ones({0}), bp::ones({0}), bp::ones({0})), "n - 1, n");
  CHECK_FAILS(solve(bp::ones({3, 1}), two, one, bp::ones({4, 2})), "must broadcast", "[3, 1]", "[4, 2]");
}

BOOST_AUTO_TEST_CASE(a_second_derivative_is_an_error_and_not_zero) {
  const bp::Tensor diagonal = leaf({2.0});
  const bp::Tensor none = bp::zeros({0}, bp::float64);
  const bp::Tensor slope =
      bp::grad(bp::sum(solve(none, diagonal, none, leaf({1.0}))), diagonal, {.create_graph = true});
  BOOST_TEST(is_close(slope, {-0.25}));
  CHECK_FAILS(bp::grad(bp::sum(slope), diagonal), "tridiagonal_solve", "first-order");
}

BOOST_AUTO_TEST_CASE(forward_mode_needs_no_rule_of_it) {
  using Tensors = std::vector<bp::Tensor>;
  const auto draw = [] { return Tensors{random_leaf({3}), random_leaf({4}), random_leaf({3}), random_leaf({2, 4})}; };
  bp::api().seed_random(1);
  const Tensors x = draw();
  const Tensors direction = draw();
  const auto tangent_of = [&](auto solver) {
    return bp::jvp([&](const Tensors& in) { return solver(in[0], in[1], in[2], in[3]); }, x, direction).tangent;
  };
  BOOST_TEST(is_close(tangent_of(solve), tangent_of(solve_dense), 1e-9, 1e-11));
}
