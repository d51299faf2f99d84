// Pieces of the backwards that are made of operators.
#pragma once

#include <backplane/ops.hpp>

namespace backplane::linalg {

inline Tensor symmetric_part(const Tensor& a) { return 0.5 * (a + a.T()); }

/// The symmetric matrices that have these lower triangles.
inline Tensor mirrored_lower(const Tensor& a) { return tril(a) + tril(a, -1).T(); }

/// One number for each matrix, or one for each of its rows or columns, shaped to broadcast over the matrices.
inline Tensor per_matrix(const Tensor& numbers) { return unsqueeze(unsqueeze(numbers, -1), -1); }
inline Tensor per_row(const Tensor& numbers) { return unsqueeze(numbers, -1); }
inline Tensor per_column(const Tensor& numbers) { return unsqueeze(numbers, -2); }

/// A sum of gradients, either of which may be undefined and so zero.
inline Tensor sum_of_defined(const Tensor& a, const Tensor& b) {
  if (!a.defined()) return b;
  return b.defined() ? a + b : a;
}

}  // namespace backplane::linalg
