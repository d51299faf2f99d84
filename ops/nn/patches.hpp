// Images as the matrix of their patches (im2col), which turns a convolution into a matrix product. The matrix has a
// row for each channel and tap, and a column for each output in a band of the output's rows.
#pragma once

#include "nn/slab.hpp"
#include "nn/window.hpp"

namespace backplane::kernels {

/// Where one tap's row of the patch matrix lies in a channel: a rectangle of outputs, with padding around it.
class TapRectangle {
 public:
  TapRectangle(const Window& window, Interval band, int64_t tap) : pitch_(window.across.output) {
    const int64_t tap_down = tap / window.across.kernel;
    const int64_t tap_across = tap % window.across.kernel;
    const Interval rows = window.down.outputs_of(tap_down).within(band);
    const Interval columns = window.across.outputs_of(tap_across);
    length_ = band.size() * pitch_;
    if (rows.empty() || columns.empty()) return;
    height_ = rows.size();
    width_ = columns.size();
    first_ = (rows.begin - band.begin) * pitch_ + columns.begin;
    last_ = first_ + (height_ - 1) * pitch_ + width_;
    source_ = window.down.position(rows.begin, tap_down) * window.across.input +
              window.across.position(columns.begin, tap_across);
    source_pitch_ = height_ > 1 ? window.down.stride * window.across.input : pitch_;
    source_step_ = window.across.stride;
  }

  template <class T>
  void gather(const T* channel, T* row) const {
    if (is_one_run()) {
      std::copy_n(channel + source_, last_ - first_, row + first_);
    } else {
      for (int64_t i = 0; i < height_; ++i) {
        const T* from = channel + source_ + i * source_pitch_;
        T* to = row + first_ + i * pitch_;
        if (source_step_ == 1) {
          std::copy_n(from, width_, to);
        } else if (source_step_ == 2) {
          // Only a constant step is vectorised.
#pragma omp simd simdlen(8)
          for (int64_t j = 0; j < width_; ++j) to[j] = from[2 * j];
        } else {
          for (int64_t j = 0; j < width_; ++j) to[j] = from[j * source_step_];
        }
      }
    }
    std::fill(row, row + first_, 0);
    std::fill(row + last_, row + length_, 0);
    clear_gaps(row);
  }

  /// It spoils `row`.
  template <class T>
  void scatter_add(T* row, T* channel) const {
    if (is_one_run()) {
      clear_gaps(row);
      return add_elements(channel + source_, row + first_, last_ - first_);
    }
    for (int64_t i = 0; i < height_; ++i) {
      const T* from = row + first_ + i * pitch_;
      T* to = channel + source_ + i * source_pitch_;
      if (source_step_ == 1) {
        add_elements(to, from, width_);
      } else {
        for (int64_t j = 0; j < width_; ++j) to[j * source_step_] += from[j];
      }
    }
  }

 private:
  /// Where the output is as wide as the image, the row is the channel shifted, apart from the gaps.
  bool is_one_run() const { return source_step_ == 1 && source_pitch_ == pitch_; }

  /// The padding between one line of the rectangle and the next.
  template <class T>
  void clear_gaps(T* row) const {
    for (int64_t j = width_; j < pitch_ && height_ > 1; ++j) {
      for (int64_t i = 0; i < height_ - 1; ++i) row[first_ + i * pitch_ + j] = 0;
    }
  }

  int64_t height_ = 0;
  int64_t width_ = 0;
  // In the row of patches.
  int64_t pitch_;
  int64_t length_;
  int64_t first_ = 0;
  int64_t last_ = 0;
  // In the channel.
  int64_t source_ = 0;
  int64_t source_pitch_ = 0;
  int64_t source_step_ = 0;
};

/// Calls visit(rectangle, the channel's offset in the image, the row's offset in the matrix) for each row of patches.
template <class Visit>
void for_each_patch_row(const Window& window, int64_t channels, Interval band, const Visit& visit) {
  const int64_t taps = channels > 0 ? window.down.kernel * window.across.kernel : 0;
  const int64_t length = band.size() * window.across.output;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const TapRectangle rectangle(window, band, tap);
    for (int64_t channel = 0; channel < channels; ++channel) {
      visit(rectangle, channel * window.input_area(), (channel * taps + tap) * length);
    }
  }
}

}  // namespace backplane::kernels
