// Images as the matrix of their patches (im2col), which turns a convolution into a matrix product. The matrix has a
// row for each channel and tap, and a column for each output in a band of the output's rows.
#pragma once

#include <vector>

#include "kernels/gemm.hpp"
#include "nn/buffers.hpp"
#include "nn/window.hpp"

namespace backplane::kernels {

/// One thread's matrix of patches, for float or double.
template <class T>
class Patches {
 public:
  /// With room for `columns` outputs.
  Patches(const Window& window, int64_t channels, int64_t columns);

  /// Its rows begin on lines of the cache, so that a product can read them where they lie.
  MatrixView<T> matrix(int64_t columns) const { return {memory_.data(), rows_, columns, pitch_, 1}; }

  /// Fills the columns from `column` on with the patches of a band of `image`.
  void gather(const T* image, Interval band, int64_t column);
  /// Adds those columns to the places in `image` that they would be gathered from.
  void scatter_add(T* image, Interval band, int64_t column);

 private:
  /// Where one tap's row lies in a channel: equal lines of outputs, with padding around them.
  struct Lines {
    int64_t count = 0;
    int64_t length = 0;
    // In the row of patches.
    int64_t first = 0;
    int64_t pitch = 0;
    // In the channel.
    int64_t source = 0;
    int64_t source_pitch = 0;
    /// If several lines were joined into one: 0 for each element of it that is padding. Else null.
    const T* keep = nullptr;
  };

  Lines lines_of(int64_t tap_down, int64_t tap_across, Interval band) const;
  const std::vector<Lines>& taps_of(Interval band);

  Window window_;
  int64_t channels_;
  int64_t rows_;
  int64_t pitch_;
  /// Whether the output is as wide as the image, so that a tap's row is the channel shifted, apart from the padding.
  bool joins_lines_;
  Workspace<T> memory_;
  /// A row for each tap across: 1 for the outputs at which it reads an element.
  Workspace<T> keep_;
  std::vector<Lines> taps_;
  Interval planned_band_{0, 0};
};

}  // namespace backplane::kernels
