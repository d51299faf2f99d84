// The usual methods find each eigenvalue to a few epsilon of the largest. In a covariance of variables with very
// different units, that leaves the small ones no digits, although the entries determine them well. Jacobi's method on
// the Cholesky factor finds those too, since neither step minds how the rows are scaled.
#include "linalg/positive_spectrum.hpp"

#include <numeric>
#include <vector>

#include "linalg/decomposition.hpp"
#include "linalg/formulas.hpp"
#include "linalg/triangular.hpp"

namespace backplane::linalg {
namespace {

/// The rounding error of an eigenvalue, relative to the entries that it comes from.
double value_resolution(int64_t size) { return 2 * std::sqrt(static_cast<double>(size)) * epsilon_of(float64); }

bool is_badly_scaled(MatrixView<const double> a, DType dtype) {
  // Beyond this ratio on the diagonal, the usual methods cost the result digits that matter.
  const double max_ratio = dtype == float32 ? 1e8 : 1e4;
  double least = entry(a, 0, 0);
  double largest = least;
  for (int64_t i = 1; i < a.rows; ++i) {
    least = std::min(least, entry(a, i, i));
    largest = std::max(largest, entry(a, i, i));
  }
  return least > 0 && largest > max_ratio * least;
}

/// With l = u s v^T, the entries of u for a large variable and a small value are tiny, and Jacobi's method leaves them
/// an error of epsilon, which whitening would magnify. u = l^-T v s has their digits. It overwrites `v`.
void refine_small_entries(MatrixView<double> u, MatrixView<const double> l, const double* s, MatrixView<double> v) {
  constexpr double clear_gain = 1e-3;
  substitute(l.transposed(), Triangle::upper, Diagonal::stored, v);
  for (int64_t i = 0; i < u.rows; ++i) {
    double largest = 0;
    for (int64_t j = 0; j < u.columns; ++j) largest = std::max(largest, std::abs(entry(v, i, j)));
    for (int64_t j = 0; j < u.columns; ++j) {
      if (largest * s[j] < clear_gain) entry(u, i, j) = entry(v, i, j) * s[j];
    }
  }
}

/// False unless `a` is clearly positive definite.
bool decompose_by_jacobi(MatrixView<const double> a, MatrixView<double> w, MatrixView<double> v) {
  const int64_t size = a.rows;
  // With the large rows first, the factor's columns start nearly orthogonal.
  std::vector<int64_t> order(static_cast<std::size_t>(size));
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = 0; i < size; ++i) {
    if (!std::isfinite(entry(a, i, i))) return false;
  }
  std::ranges::stable_sort(order, std::greater{}, [&](int64_t i) { return entry(a, i, i); });
  const int64_t* const row_of = order.data();

  const Tensor storage = zeros({3 * size + 1, size}, float64);
  const MatrixView<double> factor = row_major(storage.mutable_data<double>(), size, size);
  const MatrixView<double> vectors = row_major(factor.data + size * size, size, size).transposed();
  const MatrixView<double> right = row_major(vectors.data + size * size, size, size).transposed();
  double* const roots = right.data + size * size;
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j <= i; ++j)
      entry(factor, i, j) = entry(a, row_of[i], row_of[j]) / 2 + entry(a, row_of[j], row_of[i]) / 2;
  }
  if (!is_finite_dense(factor) || Lapack<double>::cholesky(factor) != 0) return false;
  copy_matrix(vectors, factor.as_const());
  if (singular_vectors_by_jacobi(vectors, roots, right) != Outcome::done) return false;
  refine_small_entries(vectors, factor.as_const(), roots, right);

  for (int64_t j = 0; j < size; ++j) {
    const int64_t column = size - 1 - j;
    double entries_behind = 0;
    for (int64_t i = 0; i < size; ++i) {
      const double element = entry(v, row_of[i], column) = entry(vectors, i, j);
      entries_behind += element * entry(a, row_of[i], row_of[i]) * element;
    }
    entry(w, column, 0) = roots[j] * roots[j];
    if (entry(w, column, 0) <= value_resolution(size) * entries_behind) return false;
  }
  return true;
}

}  // namespace

std::array<Tensor, 2> positive_spectrum(const Tensor& a, Definiteness required) {
  const Tensor wide = a.detach().to(float64);
  const Stack inputs = square_matrices(wide);
  const int64_t size = inputs.rows;
  Tensor w = empty_stack(inputs.batch, {size}, float64);
  Tensor v = empty_like(wide);
  for_each_matrix(inputs, [&]<class>(int64_t item) {
    const MatrixView<const double> matrix = inputs.at<const double>(item);
    const MatrixView<double> values = columns_of(w).at<double>(item);
    const MatrixView<double> vectors = Stack(v).at<double>(item);
    if (is_badly_scaled(matrix, a.dtype()) && decompose_by_jacobi(matrix, values, vectors)) return;

    require_done(Lapack<double>::eigenvectors(matrix, values, vectors), inputs, item);
    const double least = entry(values, 0, 0);
    const double largest = entry(values, size - 1, 0);
    if (std::isinf(largest)) inputs.fail_at(item, "has an eigenvalue that overflows");
    const double noise = value_resolution(size) * largest;
    const auto refuse = [&](std::string_view problem) {
      inputs.fail_at(item, message(problem, ": its eigenvalues run from ", least, " to ", largest));
    };
    // The sums that made a singular matrix have their own errors, in its own dtype.
    if (least < -static_cast<double>(size + 16) * epsilon_of(a.dtype()) * largest)
      refuse(required == Definiteness::definite ? "is not positive definite" : "is not positive semidefinite");
    if (required == Definiteness::definite && least <= noise) refuse("is singular to working precision");
    for (int64_t i = 0; i < size && entry(values, i, 0) <= noise; ++i) entry(values, i, 0) = 0;
  });
  return {std::move(w), std::move(v)};
}

}  // namespace backplane::linalg
