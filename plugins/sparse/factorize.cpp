// Eigen orders and eliminates, and its factors are copied into tensors.
#include <Eigen/SparseCholesky>
#include <Eigen/SparseLU>
#include <backplane/create.hpp>
#include <cmath>
#include <numeric>
#include <optional>

#include "factors.hpp"

namespace backplane::sparse {
namespace {

using Matrix = Eigen::SparseMatrix<double, Eigen::ColMajor, int64_t>;
using Permutation = Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, int64_t>;

Matrix with_duplicates_summed(const Pattern& a, const double* values) {
  std::vector<Eigen::Triplet<double, int64_t>> triplets;
  triplets.reserve(a.entry_count);
  for (int64_t row = 0; row < a.row_count; ++row) {
    for (int64_t k = a.starts[row]; k < a.starts[row + 1]; ++k) triplets.emplace_back(row, a.columns[k], values[k]);
  }
  Matrix matrix(a.row_count, a.row_count);
  matrix.setFromTriplets(triplets.begin(), triplets.end());
  return matrix;
}

/// The sum of each row's magnitudes. It refuses what is plainly wrong, which Eigen could not name or might not survive.
Eigen::VectorXd checked_row_norms(const Matrix& matrix) {
  Eigen::VectorXd norms = Eigen::VectorXd::Zero(matrix.rows());
  std::optional<int64_t> zero_column;
  for (int64_t column = matrix.cols() - 1; column >= 0; --column) {
    bool is_zero = true;
    for (Matrix::InnerIterator entry(matrix, column); entry; ++entry) {
      require(std::isfinite(entry.value()), "the matrix must be finite, but has ", entry.value(), " in row ",
              entry.row(), ", column ", column);
      norms[entry.row()] += std::abs(entry.value());
      is_zero = is_zero && entry.value() == 0;
    }
    if (is_zero) zero_column = column;
  }
  for (int64_t row = 0; row < matrix.rows(); ++row)
    require(norms[row] > 0, "the matrix is singular: row ", row, " is all zeros");
  if (zero_column) fail("the matrix is singular: column ", *zero_column, " is all zeros");
  return norms;
}

bool has_one_sign(const Eigen::VectorXd& numbers) { return (numbers.array() > 0).all() || (numbers.array() < 0).all(); }

bool is_symmetric(const Matrix& matrix) {
  for (int64_t column = 0; column < matrix.cols(); ++column) {
    for (Matrix::InnerIterator entry(matrix, column); entry; ++entry) {
      if (entry.value() != matrix.coeff(column, entry.row())) return false;
    }
  }
  return true;
}

template <class T>
Tensor copy_of(const T* elements, int64_t count) {
  Tensor copy = empty({count}, dtype_of<T>);
  std::copy_n(elements, count, copy.mutable_data<T>());
  return copy;
}

Tensor places_of(const Permutation& permutation) { return copy_of(permutation.indices().data(), permutation.size()); }

/// L D Lᵀ needs no pivoting if the matrix is definite, and then has far less fill than L U.
std::optional<Factors> factorize_if_definite(const Matrix& matrix) {
  if (!has_one_sign(matrix.diagonal()) || !is_symmetric(matrix)) return std::nullopt;
  const Eigen::SimplicialLDLT<Matrix> ldlt(matrix);
  if (ldlt.info() != Eigen::Success) return std::nullopt;
  const Eigen::VectorXd pivots = ldlt.vectorD();
  if (!has_one_sign(pivots)) return std::nullopt;
  const Matrix& lower = ldlt.matrixL().nestedExpression();
  const Tensor places = places_of(ldlt.permutationP());
  return Factors{.starts = copy_of(lower.outerIndexPtr(), matrix.cols() + 1),
                 .rows = copy_of(lower.innerIndexPtr(), lower.nonZeros()),
                 .entries = copy_of(lower.valuePtr(), lower.nonZeros()),
                 .pivots = copy_of(pivots.data(), pivots.size()),
                 .row_scales = ones({matrix.rows()}, float64),
                 .row_places = places,
                 .column_places = places};
}

/// Whether each row's diagonal entry is as large as its others together, but for the rounding of their sum.
bool is_diagonally_dominant(const Matrix& matrix) {
  constexpr double slack = 1 + 1e-12;
  const Eigen::VectorXd norms = matrix.cwiseAbs() * Eigen::VectorXd::Ones(matrix.cols());
  const Eigen::VectorXd diagonal = matrix.diagonal();
  return (norms.array() <= 2 * slack * diagonal.array().abs()).all();
}

/// COLAMD allows for any choice of pivots. Those of a dominant matrix stay on the diagonal, so an order that is made
/// for A + Aᵀ serves, with about half the fill.
struct ColumnOrdering {
  void operator()(const Matrix& matrix, Permutation& places) const {
    if (!is_diagonally_dominant(matrix)) return Eigen::COLAMDOrdering<int64_t>()(matrix, places);
    Permutation order;
    Eigen::AMDOrdering<int64_t>()(matrix, order);
    places = order.inverse();
  }
};

using Lu = Eigen::SparseLU<Matrix, ColumnOrdering>;

/// Calls visit(row, column, value) for all that is not zero in L and U, column by column. Eigen keeps U's diagonal
/// blocks with L.
template <class Visit>
void for_each_entry(const Lu& lu, const Visit& visit) {
  const auto& blocks = lu.matrixU().m_mapL;
  const auto& rest = lu.matrixU().m_mapU;
  for (int64_t column = 0; column < lu.cols(); ++column) {
    for (int64_t k = rest.outerIndexPtr()[column]; k < rest.outerIndexPtr()[column + 1]; ++k) {
      if (rest.valuePtr()[k] != 0) visit(rest.innerIndexPtr()[k], column, rest.valuePtr()[k]);
    }
    for (Lu::SCMatrix::InnerIterator entry(blocks, column); entry; ++entry) {
      if (entry.value() != 0) visit(entry.row(), column, entry.value());
    }
  }
}

Factors factors_of(const Lu& lu, const Eigen::VectorXd& row_scales) {
  const int64_t size = lu.cols();
  const auto line_of = [=](int64_t row, int64_t column) { return row > column ? column : size + column; };
  std::vector<int64_t> next(2 * size + 1);
  std::vector<double> pivots(size);
  for_each_entry(lu, [&](int64_t row, int64_t column, double value) {
    if (row == column) {
      pivots[column] = value;
    } else {
      ++next[line_of(row, column) + 1];
    }
  });
  std::partial_sum(next.begin(), next.end(), next.begin());

  Factors factors{.starts = copy_of(next.data(), 2 * size + 1),
                  .rows = empty({next.back()}, int64),
                  .entries = empty({next.back()}, float64),
                  .pivots = copy_of(pivots.data(), size),
                  .row_scales = copy_of(row_scales.data(), size),
                  .row_places = places_of(lu.rowsPermutation()),
                  .column_places = places_of(lu.colsPermutation())};
  auto* rows = factors.rows.mutable_data<int64_t>();
  auto* entries = factors.entries.mutable_data<double>();
  for_each_entry(lu, [&](int64_t row, int64_t column, double value) {
    if (row == column) return;
    const int64_t k = next[line_of(row, column)]++;
    rows[k] = row;
    entries[k] = row > column ? value : value / pivots[row];
  });
  return factors;
}

/// Rows are scaled to about one norm, exactly, by powers of 2. The choice of pivots then ignores the units of each
/// equation, and avoids a long row, which would fill the factors.
Factors factorize_with_pivoting(Matrix& matrix, const Eigen::VectorXd& row_norms) {
  static constexpr int max_exponent = 1022;
  const Eigen::VectorXd scales = row_norms.unaryExpr(
      [](double norm) { return std::ldexp(1.0, -std::clamp(std::ilogb(norm), -max_exponent, max_exponent)); });
  for (int64_t k = 0; k < matrix.nonZeros(); ++k) matrix.valuePtr()[k] *= scales[matrix.innerIndexPtr()[k]];
  Lu lu;
  if (is_diagonally_dominant(matrix)) {
    lu.isSymmetric(true);
    lu.setPivotThreshold(0);
  }
  lu.compute(matrix);
  // Only Eigen's message tells its two failures apart, and one of them leaves info() unset.
  const std::string failure = lu.lastErrorMessage();
  require(failure.find("MEMORY") == std::string::npos, ErrorKind::out_of_memory, "out of memory for the factors of ",
          matrix.rows(), " rows");
  require(failure.empty(), "the matrix is singular: its rows depend on each other");
  return factors_of(lu, scales);
}

}  // namespace

Factors factorize(const Pattern& a, const double* values) {
  if (a.row_count == 0) {
    const Tensor indices = empty({0}, int64);
    const Tensor numbers = empty({0}, float64);
    return {zeros({1}, int64), indices, numbers, numbers, numbers, indices, indices};
  }
  Matrix matrix = with_duplicates_summed(a, values);
  const Eigen::VectorXd row_norms = checked_row_norms(matrix);
  std::optional<Factors> factors = factorize_if_definite(matrix);
  if (!factors) factors = factorize_with_pivoting(matrix, row_norms);
  require_regular(a, values, *factors);
  return *factors;
}

}  // namespace backplane::sparse
