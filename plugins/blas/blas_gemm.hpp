// One product of strided matrices, by BLAS's sgemm or dgemm.
#pragma once

#include <backplane/extensions/gemm.h>

#include <climits>

namespace blas {

inline constexpr int64_t max_size = INT_MAX;

/// Whether BLAS can read a matrix in place: its rows or its columns must be dense, and must not overlap.
bool can_read(const bp_gemm_operand& matrix, int64_t rows, int64_t columns) noexcept;

/// Returns false, with nothing written, for a dtype, size or layout that BLAS does not take. Throws if BLAS
/// cannot be loaded or has no memory.
bool multiply(const bp_gemm_call& call);

}  // namespace blas
