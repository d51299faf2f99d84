#pragma once

#include <backplane/parallel.hpp>
#include <backplane/shape.hpp>

namespace backplane::kernels {

/// A dense tensor seen as [outer, length, inner]: outer * inner lines of `length` elements that lie `inner` apart.
struct Lines {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  /// Rank 0 is one line of one element.
  static Lines along(Dims shape, int64_t dim) {
    dim = normalize_dim(dim, shape.rank());
    if (shape.empty()) return {};
    return {shape.first(dim).product(), shape[dim], shape.from(dim + 1).product()};
  }

  static constexpr int64_t max_block_width = 1024;

  /// Calls visit(outer index, inner index, width), on several threads, for blocks of `width` adjacent lines.
  template <class Visit>
  void for_each_column_block(const Visit& visit) const {
    parallel_for(outer * inner, grain_for(length), [&](int64_t begin, int64_t end) {
      for (int64_t block = begin / inner, column = begin % inner; begin < end;) {
        const int64_t width = std::min({max_block_width, inner - column, end - begin});
        visit(block, column, width);
        begin += width;
        column += width;
        if (column < inner) continue;
        column = 0;
        ++block;
      }
    });
  }
};

}  // namespace backplane::kernels
