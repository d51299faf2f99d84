// col2im along a row for a stride of 2, which most transposed convolutions have. Each tap reaches either the even or
// the odd elements of the row. So the taps of each kind are summed as dense packs, which are then interleaved.
#pragma once

#include <backplane/kernels/pack.hpp>
#include <vector>

#include "nn/kernels/window.hpp"

namespace backplane::kernels {

template <class T>
class Stride2Scatter {
 public:
  /// It reads, and ignores, up to so many elements before and after the patches of a row of outputs.
  static constexpr int64_t margin = 64;

  static bool applies_to(const WindowAxis& axis) {
    return Pack::lanes > 1 && axis.stride == 2 && axis.span() <= margin;
  }

  /// For these outputs of a row, whose patches are `pitch` apart from one tap to the next.
  void plan(const WindowAxis& axis, Interval outputs, int64_t pitch) {
    const int64_t start = std::clamp<int64_t>(axis.position(outputs.begin, 0), 0, axis.input);
    reached_ = {start - start % 2, std::min(axis.position(outputs.end - 1, axis.kernel - 1) + 1, axis.input)};
    if (start >= reached_.end) reached_ = {};
    keep_.assign(outputs.size() + 2 * margin, 0);
    std::fill_n(keep_.begin() + margin, outputs.size(), 1);
    taps_.clear();
    for (const int64_t parity : {0, 1}) {
      if (parity == 1) even_count_ = std::ssize(taps_);
      for (int64_t tap = 0; tap < axis.kernel; ++tap) {
        const int64_t distance = reached_.begin + parity - axis.position(outputs.begin, tap);
        if (distance % 2 == 0) taps_.push_back({tap * pitch + distance / 2, margin + distance / 2});
      }
    }
  }

  /// Adds to `rows` rows of an image the patches of as many rows of outputs.
  HWY_INLINE void add(T* line, int64_t line_pitch, const T* patches, int64_t patches_pitch, int64_t rows) const {
    if constexpr (Pack::lanes > 1) {
      const std::span<const Tap> even(taps_.data(), even_count_);
      const std::span<const Tap> odd(taps_.data() + even_count_, taps_.size() - even_count_);
      const T* const keep = keep_.data();
      const int64_t length = reached_.size();
      line += reached_.begin;
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t at = 0; at < length; at += 2 * Pack::lanes) {
          const T* const from = patches + row * patches_pitch + at / 2;
          add_interleaved(line + row * line_pitch + at, sum_of(even, from, keep + at / 2),
                          sum_of(odd, from, keep + at / 2), length - at);
        }
      }
    }
  }

 private:
  using Pack = simd::Pack<T>;

  /// Where the term of the first reached element lies, in the patches and in `keep_`.
  struct Tap {
    int64_t patch;
    int64_t keep;
  };

  static HWY_INLINE Pack sum_of(std::span<const Tap> taps, const T* patches, const T* keep) {
    Pack sum = 0;
    for (const Tap& tap : taps) sum += where(Pack::load(keep + tap.keep) > 0, Pack::load(patches + tap.patch), 0);
    return sum;
  }

  static HWY_INLINE void add_interleaved(T* to, Pack even, Pack odd, int64_t count) {
    namespace hn = simd::hn;
    const typename Pack::Tag tag;
    const hn::RebindToSigned<typename Pack::Tag> integers;
    for (int64_t at = 0; at < 2 * Pack::lanes; at += Pack::lanes) {
      if (at >= count) return;
      const auto doubled = hn::IndicesFromVec(tag, hn::ShiftRight<1>(hn::Iota(integers, at)));
      const Pack terms = OddEven(TableLookupLanes(odd.raw, doubled), TableLookupLanes(even.raw, doubled));
      (Pack::load(to + at, count - at, 0) + terms).store(to + at, count - at);
    }
  }

  /// The elements of a row that the outputs reach, from an even one on.
  Interval reached_{};
  /// Those of the even elements come first.
  std::vector<Tap> taps_;
  int64_t even_count_ = 0;
  /// 1 for each output, and 0 in the margins.
  std::vector<T> keep_;
};

}  // namespace backplane::kernels
