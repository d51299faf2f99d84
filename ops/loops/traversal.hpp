// Two orders in which to visit N tensors of one shape, for layouts on which row-major order is slow. The first tensor
// is the one that is written. Both orders use the host's threads.
#pragma once

#include <backplane/parallel.hpp>
#include <backplane/strided.hpp>
#include <cstdlib>
#include <optional>

namespace backplane::loops {

// Not through Tensor, whose accessors would count as reads and writes by the user.
inline Dims shape_of(const bp_tensor& x) { return {x.shape, static_cast<std::size_t>(x.rank)}; }
inline Dims strides_of(const bp_tensor& x) { return {x.strides, static_cast<std::size_t>(x.rank)}; }
inline DType type_of(const bp_tensor& x) { return static_cast<DType>(x.dtype); }

/// False only if no two elements share memory. Where some do, as in sliding windows, the order of the writes would
/// show.
inline bool may_overlap_itself(const bp_tensor& x) {
  if ((x.flags & BP_TENSOR_CONTIGUOUS) != 0) return false;
  // Each dim must step beyond all that the dims with smaller strides can reach.
  for (int64_t dim = 0; dim < x.rank; ++dim) {
    const int64_t stride = std::abs(x.strides[dim]);
    int64_t reach = 0;
    for (int64_t other = 0; other < x.rank; ++other) {
      const int64_t other_stride = std::abs(x.strides[other]);
      if (other != dim && other_stride <= stride) reach += (x.shape[other] - 1) * other_stride;
    }
    if (x.shape[dim] > 1 && stride <= reach) return true;
  }
  return false;
}

/// Shorter runs cost more to start than to run.
inline constexpr int64_t min_run_length = 12;
inline constexpr int64_t rows_per_block = 128;

/// The longer the runs, the more of them it takes for a walk down the columns to gain.
template <std::size_t N>
bool has_many_short_runs(const StridedRuns<N>& runs) {
  return runs.run_length() < min_run_length && runs.count() >= min_run_length * runs.run_length() * runs.run_length();
}

/// For short runs, as in three columns of a wider matrix: takes a block of runs as the rows of a matrix, and calls
/// visit(offsets, steps, count) for each of its columns, which are long.
template <std::size_t N, class Visit>
void for_each_column(Dims shape, const std::array<Dims, N>& strides, const StridedRuns<N>& runs, const Visit& visit) {
  const int64_t length = runs.run_length();
  int64_t outer_rank = shape.rank();
  for (int64_t inside = 1; inside < length;) inside *= shape[--outer_rank];
  const StridedRuns<N> starts(shape.first(outer_rank), strides);
  parallel_for(starts.count(), grain_for(length), [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += rows_per_block) {
      starts.for_each(begin, std::min(begin + rows_per_block, end), [&](auto at, int64_t rows) {
        for (int64_t column = 0; column < length; ++column) {
          visit(at, starts.steps(), rows);
          for (std::size_t k = 0; k < N; ++k) at[k] += runs.steps()[k];
        }
      });
    }
  });
}

/// A source is contiguous along `row_dim`, and its target along `column_dim`.
struct Transposition {
  int64_t row_dim;
  int64_t column_dim;
};

/// Empty unless the two are contiguous along different dims, both long enough for tiles.
inline std::optional<Transposition> transposition_of(const bp_tensor& target, const bp_tensor& source) {
  const auto contiguous_dim = [](const bp_tensor& x) {
    constexpr int64_t min_size = 8;
    int64_t dim = x.rank - 1;
    while (dim >= 0 && (x.strides[dim] != 1 || x.shape[dim] < min_size)) --dim;
    return dim;
  };
  const Transposition dims{contiguous_dim(source), contiguous_dim(target)};
  if (dims.row_dim < 0 || dims.column_dim < 0 || std::abs(source.strides[dims.column_dim]) <= 1) return std::nullopt;
  return dims;
}

inline constexpr int64_t tile_side = 64;

/// Row by row, a transposed source would give one element from each cache line that it fetches. A tile uses whole lines
/// on both sides. Calls visit(offsets, rows, columns) for each tile.
template <std::size_t N, class Visit>
void for_each_tile(Dims shape, const std::array<Dims, N>& strides, Transposition dims, const Visit& visit) {
  const int64_t rows = shape[dims.row_dim];
  const int64_t columns = shape[dims.column_dim];
  Shape batch = shape;
  batch[dims.row_dim] = batch[dims.column_dim] = 1;
  const StridedRuns<N> matrices(batch, strides);
  const int64_t strips_per_matrix = (rows + tile_side - 1) / tile_side;
  const auto visit_strip = [&](auto at, int64_t row) {
    for (std::size_t k = 0; k < N; ++k) at[k] += row * strides[k][dims.row_dim];
    for (int64_t column = 0; column < columns; column += tile_side) {
      visit(at, std::min(tile_side, rows - row), std::min(tile_side, columns - column));
      for (std::size_t k = 0; k < N; ++k) at[k] += tile_side * strides[k][dims.column_dim];
    }
  };
  const int64_t grain = grain_for(std::min(tile_side, rows) * columns);
  parallel_for(matrices.count() * strips_per_matrix, grain, [&](int64_t begin, int64_t end) {
    for (int64_t strip = begin; strip < end; ++strip) {
      const int64_t matrix = strip / strips_per_matrix;
      const int64_t row = strip % strips_per_matrix * tile_side;
      matrices.for_each(matrix, matrix + 1, [&](const auto& at, int64_t /*count*/) { visit_strip(at, row); });
    }
  });
}

}  // namespace backplane::loops
