#include "ops/linalg/matrices.hpp"

namespace {

bp::Tensor hilbert_matrix(int64_t rows, int64_t columns, bp::DType dtype = bp::float64) {
  return 1 / (bp::unsqueeze(bp::arange(rows, dtype), 1) + bp::arange(columns, dtype) + 1);
}

double largest_residual(const bp::Tensor& a) {
  const bp::Tensor b = bp::sum(a, -1, true);
  return bp::amax(bp::abs(bp::matmul(a, bp::lstsq(a, b)) - b)).item();
}

}  // namespace

BOOST_FIXTURE_TEST_SUITE(least_squares, matrices::Seeded<1>)

BOOST_AUTO_TEST_CASE(the_residual_stays_at_rounding_however_ill_conditioned_the_matrix) {
  for (const auto& [rows, columns] : {std::pair{10, 10}, {14, 10}, {10, 14}, {30, 30}})
    BOOST_TEST(largest_residual(hilbert_matrix(rows, columns)) < 1e-13);
  BOOST_TEST(largest_residual(bp::stack({hilbert_matrix(10, 10), bp::ones({10, 10}, bp::float64)})) < 1e-13);
  BOOST_TEST(largest_residual(hilbert_matrix(5, 5, bp::float32)) < 2e-6);
}

BOOST_AUTO_TEST_CASE(two_derivatives_are_those_of_the_pseudo_inverse_at_every_rank) {
  for (const auto& [rows, rank, columns] :
       {std::array{6, 2, 4}, {4, 2, 6}, {4, 3, 4}, {5, 3, 3}, {3, 3, 5}, {3, 3, 3}}) {
    const std::vector inputs{matrices::random({2, rows, rank}).requires_grad(true),
                             matrices::random({rank, columns}).requires_grad(true),
                             matrices::random({3, 1, rows, 2}).requires_grad(true)};
    const auto derivatives = [&](const bp::Tensor& x) {
      std::vector<bp::Tensor> all = bp::grad({bp::sum(bp::sin(x))}, inputs, {}, {.create_graph = true});
      const bp::Tensor size = bp::sum(bp::square(all[0])) + bp::sum(bp::square(all[1])) + bp::sum(bp::square(all[2]));
      std::ranges::move(bp::grad({size}, inputs, {}, {.retain_graph = true}), std::back_inserter(all));
      all.push_back(x);
      return all;
    };
    const bp::Tensor a = bp::matmul(inputs[0], inputs[1]);
    const auto got = derivatives(bp::lstsq(a, inputs[2]));
    const auto want = derivatives(bp::matmul(bp::pinv(a), inputs[2]));
    for (std::size_t i = 0; i < want.size(); ++i)
      BOOST_TEST(is_close(got[i], want[i], 0, 1e-8 * bp::amax(bp::abs(want[i])).item()));
  }
}

BOOST_AUTO_TEST_SUITE_END()
