#pragma once

#include <backplane/strided.hpp>

namespace backplane::kernels {

/// Visits a layout that is not empty as blocks of runs, so that a short run costs one iteration and not one call.
class StridedBlocks {
 public:
  StridedBlocks(Dims shape, Dims strides) : StridedBlocks(shape, strides, StridedRuns<1>(shape, {strides})) {}

  int64_t run_length() const { return run_length_; }
  /// From one element of a run to the next.
  int64_t step() const { return step_; }
  /// The runs of a whole block.
  int64_t block_rows() const { return starts_.run_length(); }
  /// From one run of a block to the next.
  int64_t row_step() const { return starts_.steps()[0]; }

  /// Calls visit(offset, rows, length) for the blocks, or parts of blocks, that cover elements [begin, end).
  template <class Visit>
  void for_each(int64_t begin, int64_t end, const Visit& visit) const {
    int64_t row = begin / run_length_;
    for (int64_t skipped = begin % run_length_; begin < end; skipped = 0) {
      const int64_t length = std::min(run_length_ - skipped, end - begin);
      const int64_t rows = length == run_length_ ? (end - begin) / run_length_ : 1;
      starts_.for_each(row, row + rows,
                       [&](const auto& at, int64_t count) { visit(at[0] + skipped * step_, count, length); });
      row += rows;
      begin += rows * length;
    }
  }

 private:
  StridedBlocks(Dims shape, Dims strides, const StridedRuns<1>& runs)
      : run_length_(runs.run_length()), step_(runs.steps()[0]), starts_(outside(shape, run_length_), {strides}) {}

  static Dims outside(Dims shape, int64_t run_length) {
    int64_t rank = shape.rank();
    for (int64_t inside = 1; inside < run_length;) inside *= shape[--rank];
    return shape.first(rank);
  }

  int64_t run_length_;
  int64_t step_;
  StridedRuns<1> starts_;
};

}  // namespace backplane::kernels
