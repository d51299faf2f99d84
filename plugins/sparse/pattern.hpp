#pragma once

#include <backplane/tensor.hpp>

namespace backplane::sparse {

/// Where a matrix in compressed sparse rows has its entries. It borrows two dense tensors.
struct Pattern {
  /// For indices that were checked before.
  Pattern(const Tensor& row_pointers, const Tensor& entry_columns)
      : row_count(row_pointers.numel() - 1),
        entry_count(entry_columns.numel()),
        starts(row_pointers.data<int64_t>()),
        columns(entry_columns.data<int64_t>()) {}

  int64_t row_count;
  int64_t entry_count;
  const int64_t* starts;
  const int64_t* columns;
};

/// Checks the shapes of a matrix's three arrays, and reads none of them.
int64_t checked_row_count(const Tensor& values, const Tensor& row_pointers, const Tensor& columns);

/// Checks the shapes and every index.
Pattern checked_pattern(const Tensor& values, const Tensor& row_pointers, const Tensor& columns, int64_t column_count);

/// Refuses an element of the dense `indices` that is not from 0 up to `count`. `name` is "rows" or "columns".
void require_indices_below(const Tensor& indices, int64_t count, const char* name);

/// The number of columns of a dense operand, which is 1 for a vector.
int64_t checked_width(const Tensor& b);

}  // namespace backplane::sparse
