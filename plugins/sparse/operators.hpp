#pragma once

#include <backplane/operator.hpp>

namespace backplane::sparse {

// Each file's operators, for plugin.cpp.
Operator matmul_operator();
Operator solve_operator();
Operator solve_with_factors_operator();
Operator factorize_operator();
Operator compress_triplets_operator();
Operator expand_rows_operator();

/// The elements of left rightᵀ at a checked pattern's places, differentiably. The gradient by the values of a sparse
/// matrix has this form.
Tensor sampled_product(const Tensor& left, const Tensor& row_pointers, const Tensor& columns, const Tensor& right);

}  // namespace backplane::sparse
