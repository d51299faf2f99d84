// Random matrices in compressed sparse rows.
#pragma once

#include "calls/constraint.hpp"

namespace backplane::gradcheck {

struct SparsePattern {
  std::vector<int64_t> row_pointers{0};
  /// Ascending within each row.
  std::vector<int64_t> columns;
};

/// A few entries in each row. Without a structure, a row may be empty. With one, it has its diagonal entry.
SparsePattern draw_pattern(Dims shape, Structure structure, Generator& random);

/// Values that give a pattern its structure. All but `symmetric` make the diagonal dominant.
Vector structured_sparse_values(const SparsePattern& pattern, Structure structure, Generator& random);

}  // namespace backplane::gradcheck
