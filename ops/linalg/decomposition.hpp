// What eigh, svd and qr share.
#pragma once

#include "linalg/lapack.hpp"
#include "linalg/stack.hpp"

namespace backplane::linalg {

/// The last dim of a tensor, as columns.
inline Stack columns_of(const Tensor& values) { return {values, {.columns = false}}; }

inline void require_done(Outcome outcome, const Stack& a, int64_t item) {
  if (outcome == Outcome::bad_input) a.fail_at(item, not_finite);
  if (outcome == Outcome::no_convergence) a.fail_at(item, "could not be decomposed: LAPACK did not converge");
}

template <class T>
void negate_row(MatrixView<T> matrix, int64_t row) {
  for (int64_t j = 0; j < matrix.columns; ++j) entry(matrix, row, j) = -entry(matrix, row, j);
}

/// Makes the first entry of largest magnitude in each column positive. The rows of `paired`, if it has columns,
/// change sign along with them.
template <class T>
void normalise_signs(MatrixView<T> vectors, MatrixView<T> paired = {}) {
  for (int64_t j = 0; j < vectors.columns; ++j) {
    T largest = 0;
    for (int64_t i = 0; i < vectors.rows; ++i) {
      if (std::abs(entry(vectors, i, j)) > std::abs(largest)) largest = entry(vectors, i, j);
    }
    if (largest >= 0) continue;
    negate_row(vectors.transposed(), j);
    negate_row(paired, j);
  }
}

}  // namespace backplane::linalg
