// Images as the matrix of their patches (im2col), which turns a convolution into a matrix product. The matrix has a
// row for each channel and tap, and a column for each output in a range of the output's rows.
#pragma once

#include <vector>

#include "kernels/gemm.hpp"
#include "nn/kernels/buffers.hpp"
#include "nn/kernels/window.hpp"

namespace backplane::kernels {

/// One thread's matrix of patches, for float or double.
template <class T>
class Patches {
 public:
  /// With room for `columns` outputs.
  Patches(const Window& window, int64_t channels, int64_t columns);

  /// Its rows begin on cache lines, so that a product can read them where they lie.
  MatrixView<T> matrix(int64_t columns) const { return {memory_.data(), rows_, columns, pitch_, 1}; }

  /// Fills the columns from `column` on with the patches of `image` for those rows of the output.
  void gather(const T* image, Interval output_rows, int64_t column);
  /// Adds those columns to the places in `image` that they would be gathered from.
  void scatter_add(T* image, Interval output_rows, int64_t column);

 private:
  /// Where one tap's row lies in a channel: equally spaced runs of outputs, with padding around them.
  struct TapRuns {
    int64_t count = 0;
    int64_t length = 0;
    // In the row of patches.
    int64_t first = 0;
    int64_t pitch = 0;
    // In the channel.
    int64_t source = 0;
    int64_t source_pitch = 0;
    /// If several runs were joined into one: 0 for each element of it that is padding. Else null.
    const T* keep = nullptr;
  };

  TapRuns runs_of(int64_t tap_row, int64_t tap_column, Interval output_rows) const;
  const std::vector<TapRuns>& taps_of(Interval output_rows);

  Window window_;
  int64_t channels_;
  int64_t rows_;
  int64_t pitch_;
  /// Whether the output is as wide as the image, so that a tap's row is the channel shifted, apart from the padding.
  bool joins_runs_;
  Workspace<T> memory_;
  /// A row for each column of the kernel: 1 for the outputs at which it reads an element.
  Workspace<T> keep_;
  std::vector<TapRuns> taps_;
  Interval planned_rows_{0, 0};
};

}  // namespace backplane::kernels
