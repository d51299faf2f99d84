#include "pattern.hpp"

namespace backplane::sparse {

int64_t checked_row_count(const Tensor& values, const Tensor& row_pointers, const Tensor& columns) {
  require(values.rank() == 1 && columns.shape() == values.shape(),
          "values and columns must be vectors of one length, but are ", values.shape(), " and ", columns.shape());
  require(row_pointers.rank() == 1 && row_pointers.numel() > 0,
          "row_pointers must be a vector with one more element than there are rows, but is ", row_pointers.shape());
  return row_pointers.numel() - 1;
}

Pattern checked_pattern(const Tensor& values, const Tensor& row_pointers, const Tensor& columns, int64_t column_count) {
  const int64_t row_count = checked_row_count(values, row_pointers, columns);
  const Pattern pattern(row_pointers, columns);
  const int64_t* starts = pattern.starts;
  require(starts[0] == 0, "row_pointers must start at 0, but starts at ", starts[0]);
  const int64_t rising = std::is_sorted_until(starts, starts + row_count + 1) - starts;
  if (rising <= row_count) {
    fail("row_pointers must not fall, but row_pointers[", rising, "] is ", starts[rising], ", after ",
         starts[rising - 1]);
  }
  require(starts[row_count] == pattern.entry_count, "row_pointers must end at ", pattern.entry_count,
          ", the number of values, but ends at ", starts[row_count]);
  require_indices_below(columns, column_count, "columns");
  return pattern;
}

void require_indices_below(const Tensor& indices, int64_t count, const char* name) {
  require(count >= 0, "a matrix cannot have ", count, ' ', name);
  const std::span all(indices.data<int64_t>(), static_cast<std::size_t>(indices.numel()));
  // The sign bit is set for an index that is negative or too large, and this loop is vectorised.
  uint64_t signs = 0;
  for (const uint64_t index : all) signs |= index | (static_cast<uint64_t>(count) - 1 - index);
  if (signs >> 63 == 0) return;
  const auto outside = std::ranges::find_if(all, [=](int64_t index) { return index < 0 || index >= count; });
  fail(name, '[', outside - all.begin(), "] is ", *outside, ", but the matrix has ", count, ' ', name,
       ", numbered from 0");
}

int64_t checked_width(const Tensor& b) {
  require(b.rank() == 1 || b.rank() == 2, "b must be a vector or a matrix, but is ", b.shape());
  return b.rank() == 1 ? 1 : b.size(1);
}

}  // namespace backplane::sparse
