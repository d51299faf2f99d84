// A singular matrix seldom has a pivot of exactly 0. A stiffness matrix that lacks its boundary condition has one of
// 1e-16 instead, and a solution of 1e16 that means nothing. So the factors are tried on a made-up right-hand side.
//
// If each entry changes by a share ε, a solution z with the residual r is off by at most |A⁻¹| (ε |A| |z| + |r|).
// Unlike the usual condition number, that ignores the scale of each row, so a penalty of 1e30 on the diagonal is no
// fault. Near a singular matrix A⁻¹ has nearly rank 1, and the worst change has the signs of A⁻ᵀ z. So three solves are
// enough.
#include <backplane/create.hpp>
#include <cmath>
#include <limits>
#include <random>

#include "factors.hpp"

namespace backplane::sparse {
namespace {

/// A NaN counts as the largest.
int64_t position_of_largest(const std::vector<double>& numbers) {
  const auto size_of = [](double x) { return std::isnan(x) ? std::numeric_limits<double>::infinity() : std::abs(x); };
  return std::ranges::max_element(numbers, {}, size_of) - numbers.begin();
}

}  // namespace

void require_regular(const Pattern& a, const double* values, const Factors& factors) {
  const auto solve = [&](const std::vector<double>& b, bool transposed) {
    return factors.solve(tensor(b), transposed).to_vector();
  };
  std::vector<double> probe(a.row_count);
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): a matrix must get the same verdict every time
  for (int64_t row = 0; row < a.row_count; ++row) {
    for (int64_t k = a.starts[row]; k < a.starts[row + 1]; ++k) probe[row] = std::max(probe[row], std::abs(values[k]));
    probe[row] *= 0.5 + 0.5 * static_cast<double>(random()) / std::minstd_rand::modulus;
  }
  std::vector<double> z = solve(probe, false);
  const int64_t loosest = position_of_largest(z);
  const double largest = std::abs(z[loosest]);
  for (double& element : z) element /= largest;

  std::vector<double> change = solve(z, true);
  for (int64_t row = 0; row < a.row_count; ++row) {
    double bound = 0;
    double residual = probe[row] / largest;
    for (int64_t k = a.starts[row]; k < a.starts[row + 1]; ++k) {
      const double term = values[k] * z[a.columns[k]];
      bound += std::numeric_limits<double>::epsilon() * std::abs(term);
      residual -= term;
    }
    change[row] = std::copysign(bound + std::abs(residual), change[row]);
  }
  const std::vector<double> movement = solve(change, false);
  // An exactly singular matrix gives at least 1, but for rounding.
  require(std::abs(movement[position_of_largest(movement)]) < 0.5,
          "the matrix is singular to working precision: it does not determine the unknown in column ", loosest);
}

}  // namespace backplane::sparse
