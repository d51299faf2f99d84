// Between triplets and compressed rows. These work on indices alone, and take the values only to check their shape.
#include <backplane/function.hpp>
#include <numeric>

#include "operators.hpp"
#include "pattern.hpp"

namespace backplane::sparse {
namespace {

constexpr Traits any_values{.dtypes = numeric_dtypes};

/// `places` has, for each triplet, the stored entry that it adds to.
struct CompressTriplets : Function<CompressTriplets> {
  static constexpr auto signature =
      "from_triplets(Tensor values, Tensor<int64> rows, Tensor<int64> columns, int row_count, int column_count) -> "
      "(Tensor<int64> row_pointers, Tensor<int64> distinct_columns, Tensor<int64> places)";
  static constexpr Traits traits = any_values;

  static Tensors<3> forward(Context& /*ctx*/, const Tensor& values, const Tensor& rows, const Tensor& columns,
                            int64_t row_count, int64_t column_count) {
    require(values.rank() == 1 && rows.shape() == values.shape() && columns.shape() == values.shape(),
            "values, rows and columns must be vectors of one length, but are ", values.shape(), ", ", rows.shape(),
            " and ", columns.shape());
    require_indices_below(rows, row_count, "rows");
    require_indices_below(columns, column_count, "columns");
    require(row_count < INT64_MAX, "a matrix cannot have ", row_count, " rows");
    const int64_t count = values.numel();
    const auto* row_of = rows.data<int64_t>();
    const auto* column_of = columns.data<int64_t>();

    // A counting sort by rows, after which starts[i] is where row i ends.
    const Tensor row_pointers = zeros({row_count + 1}, int64);
    auto* starts = row_pointers.mutable_data<int64_t>();
    for (int64_t k = 0; k < count; ++k) ++starts[row_of[k] + 1];
    std::partial_sum(starts, starts + row_count + 1, starts);
    std::vector<std::pair<int64_t, int64_t>> by_row(count);
    for (int64_t k = 0; k < count; ++k) by_row[starts[row_of[k]]++] = {column_of[k], k};

    const Tensor places = empty({count}, int64);
    auto* place_of = places.mutable_data<int64_t>();
    std::vector<int64_t> distinct;
    for (int64_t row = 0, begin = 0; row < row_count; ++row) {
      const int64_t end = std::exchange(starts[row], std::ssize(distinct));
      std::sort(by_row.begin() + begin, by_row.begin() + end);
      for (int64_t k = begin; k < end; ++k) {
        const auto [column, triplet] = by_row[k];
        if (k == begin || column != distinct.back()) distinct.push_back(column);
        place_of[triplet] = std::ssize(distinct) - 1;
      }
      begin = end;
    }
    starts[row_count] = std::ssize(distinct);
    return {row_pointers, tensor(distinct), places};
  }
};

/// Checks a matrix, and gives the row of each entry.
struct ExpandRows : Function<ExpandRows> {
  static constexpr auto signature =
      "CsrMatrix(Tensor values, Tensor<int64> row_pointers, Tensor<int64> columns, int column_count) -> Tensor<int64>";
  static constexpr Traits traits = any_values;

  static Tensor forward(Context& /*ctx*/, const Tensor& values, const Tensor& row_pointers, const Tensor& columns,
                        int64_t column_count) {
    const Pattern a = checked_pattern(values, row_pointers, columns, column_count);
    Tensor rows = empty({a.entry_count}, int64);
    auto* row_of = rows.mutable_data<int64_t>();
    for (int64_t row = 0; row < a.row_count; ++row) std::fill(row_of + a.starts[row], row_of + a.starts[row + 1], row);
    return rows;
  }
};

}  // namespace

Operator compress_triplets_operator() { return CompressTriplets::as_operator(); }
Operator expand_rows_operator() { return ExpandRows::as_operator(); }

}  // namespace backplane::sparse
