// How the fused kernels divide a recurrence. Only the product with h must go step by step. The others are large and
// quick if they take many steps at once, and their operands stay in the cache if those are not too many: a chunk.
#pragma once

#include <backplane/parallel.hpp>
#include <numeric>
#include <vector>

#include "kernels/gemm.hpp"
#include "kernels/round_up.hpp"
#include "nn/kernels/buffers.hpp"

namespace backplane::kernels {

/// The steps [first_step, end_step), which have `rows` rows from `first_row` on.
struct StepChunk {
  int64_t first_step;
  int64_t end_step;
  int64_t first_row;
  int64_t rows;
};

class StepChunks {
 public:
  explicit StepChunks(Dims counts) : counts_(counts), first_rows_(counts.size() + 1) {
    constexpr int64_t usual_rows = 768;
    std::partial_sum(counts.begin(), counts.end(), first_rows_.begin() + 1);
    for (int64_t step = 0; step < counts.rank(); ++step) {
      if (step == 0 || chunks_.back().rows + counts[step] > usual_rows)
        chunks_.push_back({step, step, first_rows_[step], 0});
      ++chunks_.back().end_step;
      chunks_.back().rows += counts[step];
      max_rows_ = std::max(max_rows_, chunks_.back().rows);
    }
  }

  const std::vector<StepChunk>& all() const { return chunks_; }
  int64_t max_rows() const { return max_rows_; }
  int64_t first_row(int64_t step) const { return first_rows_[step]; }

  /// Calls visit(step, first sequence, number of sequences) for all of a chunk, and for each sequence in the order of
  /// time or against it. Threads that take sequences never wait for each other, but each reads all the `weights`. So
  /// with few sequences for many weights there is one part, and `visit` may share out each step instead.
  template <class Visit>
  void for_each_step(const StepChunk& chunk, bool backwards, int64_t weights, const Visit& visit) const {
    constexpr int64_t group = 8;  // A tile of the matrix product has at most so many rows.
    constexpr int64_t weights_in_cache = 1 << 18;
    const int64_t sequences = counts_[chunk.first_step];
    const int64_t steps = chunk.end_step - chunk.first_step;
    const int64_t groups = divide_up(sequences, group);
    const bool has_enough = sequences / threads() >= (weights <= weights_in_cache ? group : 4 * group);
    parallel_for(groups, has_enough ? grain_for(steps * weights / 2) : groups, [&](int64_t begin, int64_t end) {
      for (int64_t i = 0; i < steps; ++i) {
        const int64_t step = backwards ? chunk.end_step - 1 - i : chunk.first_step + i;
        const int64_t count = std::min(end * group, counts_[step]) - begin * group;
        if (count > 0) visit(step, begin * group, count);
      }
    });
  }

 private:
  Dims counts_;
  std::vector<int64_t> first_rows_;
  std::vector<StepChunk> chunks_;
  int64_t max_rows_ = 0;
};

/// The rows of a matrix whose rows are dense.
template <class T>
struct DenseRows {
  T* data;
  int64_t width;
  int64_t pitch = width;

  T* operator[](int64_t row) const { return data + row * pitch; }
  MatrixView<T> to_write(int64_t first, int64_t count) const { return {(*this)[first], count, width, pitch, 1}; }
  MatrixView<const T> to_read(int64_t first, int64_t count) const { return {(*this)[first], count, width, pitch, 1}; }
};

template <class T>
DenseRows<const T> rows_of(const Tensor& matrix) {
  return {matrix.data<T>(), matrix.size(1)};
}

template <class T>
DenseRows<T> mutable_rows_of(const Tensor& matrix) {
  return {matrix.mutable_data<T>(), matrix.size(1)};
}

template <class T>
MatrixView<const T> whole_matrix(const Tensor& matrix) {
  return matrix.defined() ? rows_of<T>(matrix).to_read(0, matrix.size(0)) : MatrixView<const T>{};
}

/// Uninitialised rows. They are an odd number of cache lines apart, so that a column is spread over the cache's sets.
template <class T>
class ScratchRows : public DenseRows<T> {
 public:
  ScratchRows(int64_t rows, int64_t columns)
      : DenseRows<T>{nullptr, columns, (divide_up(columns, line) | 1) * line}, memory_({rows, this->pitch}) {
    this->data = memory_.data();
  }

 private:
  static constexpr int64_t line = 64 / sizeof(T);

  Workspace<T> memory_;
};

}  // namespace backplane::kernels
