#include "calls/sparse.hpp"

#include <map>
#include <set>

namespace backplane::gradcheck {
namespace {

bool is_symmetric(Structure structure) { return structure == Structure::spd || structure == Structure::symmetric; }

}  // namespace

SparsePattern draw_pattern(Dims shape, Structure structure, Generator& random) {
  constexpr int64_t max_drawn_in_row = 4;
  require(shape.rank() == 2, "a CSR matrix has two dims, not ", shape);
  require(shape[0] == shape[1] || !is_symmetric(structure), "shape ", shape,
          " is not square, so it cannot be symmetric");
  std::vector<std::set<int64_t>> rows(static_cast<std::size_t>(shape[0]));
  for (int64_t row = 0; row < shape[0] && shape[1] > 0; ++row) {
    if (structure != Structure::none && row < shape[1]) rows[row].insert(row);
    for (int64_t drawn = random.below(max_drawn_in_row + 1); drawn > 0; --drawn) {
      const int64_t column = random.below(shape[1]);
      rows[row].insert(column);
      if (is_symmetric(structure)) rows[column].insert(row);
    }
  }
  SparsePattern pattern;
  for (const std::set<int64_t>& row : rows) {
    pattern.columns.insert(pattern.columns.end(), row.begin(), row.end());
    pattern.row_pointers.push_back(std::ssize(pattern.columns));
  }
  return pattern;
}

Vector structured_sparse_values(const SparsePattern& pattern, Structure structure, Generator& random) {
  Vector values(pattern.columns.size());
  std::map<std::pair<int64_t, int64_t>, double> upper_triangle;
  for (int64_t row = 0; row + 1 < std::ssize(pattern.row_pointers); ++row) {
    double others = 0;
    double* diagonal = nullptr;
    for (int64_t at = pattern.row_pointers[row]; at < pattern.row_pointers[row + 1]; ++at) {
      const int64_t column = pattern.columns[at];
      values[at] = is_symmetric(structure) && column < row ? upper_triangle.at({column, row}) : between(random, -1, 1);
      if (column > row) upper_triangle[{row, column}] = values[at];
      if (column == row) diagonal = &values[at];
      others += column != row ? std::abs(values[at]) : 0;
    }
    if (diagonal != nullptr && structure != Structure::symmetric)
      *diagonal = (structure == Structure::spd ? 1 : random_sign(random)) * (others + between(random, 0.5, 1.5));
  }
  return values;
}

}  // namespace backplane::gradcheck
