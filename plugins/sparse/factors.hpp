#pragma once

#include <backplane/tensor.hpp>

#include "pattern.hpp"

namespace backplane::sparse {

/// P S A Q = L D U, where S scales the rows, P and Q reorder them and the columns, D is diagonal, and L and U are
/// triangular with ones on their diagonals. Its parts are tensors, in int64 and float64, because a backward that reads
/// any other saved object cannot be differentiated again.
struct Factors {
  /// The triangles by columns, without their diagonals: those of L, and then those of U unless that is Lᵀ.
  Tensor starts;
  Tensor rows;
  Tensor entries;
  /// The diagonals of D and S.
  Tensor pivots;
  Tensor row_scales;
  /// Where P and Q move each row and each column to.
  Tensor row_places;
  Tensor column_places;

  static constexpr std::size_t part_count = 7;
  std::vector<Tensor> parts() const { return {starts, rows, entries, pivots, row_scales, row_places, column_places}; }
  static Factors of(TensorList parts) { return {parts[0], parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]}; }

  /// A⁻¹ b, or A⁻ᵀ b, for a dense b. It works in float64, and records nothing.
  Tensor solve(const Tensor& b, bool transposed) const;
};

/// Of a square matrix whose values are float64. One that is singular, or not finite, is refused.
Factors factorize(const Pattern& a, const double* values);

/// Refuses a matrix so nearly singular that rounding its entries could change a solution by half its size.
void require_regular(const Pattern& a, const double* values, const Factors& factors);

}  // namespace backplane::sparse
