#include "nn/patches.hpp"

#include "kernels/round_up.hpp"
#include "nn/slab.hpp"

namespace backplane::kernels {
namespace {

/// An odd number of lines of the cache, which spreads the rows over all its sets.
template <class T>
int64_t pitch_for(int64_t columns) {
  constexpr int64_t line = 64 / sizeof(T);
  return (divide_up(columns, line) | 1) * line;
}

/// Like for_each_pack, for a visit that may be repeated: the last pack overlaps the one before, if it can.
template <class T, class Visit>
HWY_INLINE void cover_with_packs(int64_t length, const Visit& visit) {
  constexpr int64_t lanes = simd::Pack<T>::lanes;
  if (length < lanes) return for_each_pack<T>(length, visit);
  for (int64_t index = 0; index + lanes < length; index += lanes) visit(index, lanes);
  visit(length - lanes, lanes);
}

template <class T>
HWY_INLINE void clear_elements(T* to, int64_t length) {
  cover_with_packs<T>(length, [=](int64_t i, int64_t count) { simd::Pack<T>(0).store(to + i, count); });
}

template <class T>
HWY_INLINE void gather_line(T* to, const T* from, int64_t step, int64_t length) {
  using Pack = simd::Pack<T>;
  if (step == 1) {
    return cover_with_packs<T>(length,
                               [=](int64_t i, int64_t count) { Pack::load(from + i, count, 0).store(to + i, count); });
  }
  if constexpr (Pack::lanes > 1) {
    if (step == 2) {
      return cover_with_packs<T>(length, [=](int64_t i, int64_t count) {
        const int64_t span = 2 * (length - i) - 1;
        const Pack low = Pack::load(from + 2 * i, span, 0);
        const Pack high = span > Pack::lanes ? Pack::load(from + 2 * i + Pack::lanes, span - Pack::lanes, 0) : low;
        Pack(ConcatEven(typename Pack::Tag(), high.raw, low.raw)).store(to + i, count);
      });
    }
  }
  for (int64_t i = 0; i < length; ++i) to[i] = from[i * step];
}

}  // namespace

template <class T>
Patches<T>::Patches(const Window& window, int64_t channels, int64_t columns)
    : window_(window),
      channels_(channels),
      rows_(channels * window.down.kernel * window.across.kernel),
      pitch_(pitch_for<T>(columns)),
      joins_lines_(rows_ > 0 && window.down.stride == 1 && window.across.stride == 1 &&
                   window.across.output == window.across.input),
      memory_({rows_, pitch_}),
      keep_({joins_lines_ ? window.across.kernel : 0, pitch_}) {
  for (int64_t tap = 0; joins_lines_ && tap < window.across.kernel; ++tap) {
    const Interval reading = window.across.outputs_of(tap);
    for (int64_t i = 0, column = 0; i < pitch_; ++i, column = column + 1 == window.across.output ? 0 : column + 1) {
      keep_.data()[tap * pitch_ + i] = column >= reading.begin && column < reading.end ? 1 : 0;
    }
  }
}

template <class T>
typename Patches<T>::Lines Patches<T>::lines_of(int64_t tap_down, int64_t tap_across, Interval band) const {
  const auto& [down, across] = window_;
  const Interval rows = down.outputs_of(tap_down).within(band);
  const Interval columns = across.outputs_of(tap_across);
  if (rows.empty() || columns.empty()) return {};
  Lines lines{.count = rows.size(),
              .length = columns.size(),
              .first = (rows.begin - band.begin) * across.output + columns.begin,
              .pitch = across.output,
              .source = down.position(rows.begin, tap_down) * across.input + across.position(columns.begin, tap_across),
              .source_pitch = rows.size() > 1 ? down.stride * across.input : 0};
  if (joins_lines_) {
    lines.length += (std::exchange(lines.count, 1) - 1) * lines.pitch;
    lines.keep = keep_.data() + tap_across * pitch_ + lines.first;
  }
  return lines;
}

template <class T>
const std::vector<typename Patches<T>::Lines>& Patches<T>::taps_of(Interval band) {
  if (rows_ == 0 || (band.begin == planned_band_.begin && band.end == planned_band_.end)) return taps_;
  taps_.clear();
  for (int64_t down = 0; down < window_.down.kernel; ++down) {
    for (int64_t across = 0; across < window_.across.kernel; ++across) taps_.push_back(lines_of(down, across, band));
  }
  planned_band_ = band;
  return taps_;
}

template <class T>
HWY_FLATTEN void Patches<T>::gather(const T* image, Interval band, int64_t column) {
  using Pack = simd::Pack<T>;
  const std::vector<Lines>& taps = taps_of(band);
  const int64_t outputs = band.size() * window_.across.output;
  const int64_t area = window_.input_area();
  const int64_t step = window_.across.stride;
  const int64_t pitch = pitch_;
  T* row = memory_.data() + column;
  for (int64_t left = channels_; left > 0; --left, image += area) {
    for (const Lines lines : taps) {
      const T* const from = image + lines.source;
      T* const to = row + lines.first;
      if (lines.keep != nullptr) {
        // Whole packs are quicker than exact ones, and the line then overwrites the excess.
        const int64_t after = outputs - (lines.first + lines.length);
        const auto rounded = [=](int64_t count) {
          return count > 0 ? std::min(outputs, std::max(count, Pack::lanes)) : 0;
        };
        clear_elements(row, rounded(lines.first));
        clear_elements(row + outputs - rounded(after), rounded(after));
        cover_with_packs<T>(lines.length, [=](int64_t i, int64_t count) {
          where(Pack::load(lines.keep + i, count, 0) > 0, Pack::load(from + i, count, 0), 0).store(to + i, count);
        });
      } else {
        if (lines.count * lines.length < outputs) clear_elements(row, outputs);
        for (int64_t i = 0; i < lines.count; ++i) {
          gather_line(to + i * lines.pitch, from + i * lines.source_pitch, step, lines.length);
        }
      }
      row += pitch;
    }
  }
}

template <class T>
HWY_FLATTEN void Patches<T>::scatter_add(T* image, Interval band, int64_t column) {
  using Pack = simd::Pack<T>;
  const std::vector<Lines>& taps = taps_of(band);
  const int64_t area = window_.input_area();
  const int64_t step = window_.across.stride;
  const int64_t channels = channels_;
  // A channel's next tap would have to wait for the stores of this one, so a few channels take turns.
  constexpr int64_t together = 4;
  for (int64_t first = 0; first < channels; first += together) {
    for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
      const Lines lines = taps[tap];
      for (int64_t channel = first; channel < std::min(first + together, channels); ++channel) {
        const T* from = memory_.data() + (channel * std::ssize(taps) + tap) * pitch_ + column + lines.first;
        T* to = image + channel * area + lines.source;
        for (int64_t line = 0; line < lines.count; ++line, from += lines.pitch, to += lines.source_pitch) {
          if (lines.keep != nullptr) {
            for_each_pack<T>(lines.length, [=](int64_t i, int64_t count) {
              const Pack sum = Pack::load(to + i, count, 0);
              where(Pack::load(lines.keep + i, count, 0) > 0, sum + Pack::load(from + i, count, 0), sum)
                  .store(to + i, count);
            });
          } else if (step == 1) {
            add_elements(to, from, lines.length);
          } else {
            for (int64_t i = 0; i < lines.length; ++i) to[i * step] += from[i];
          }
        }
      }
    }
  }
}

template class Patches<float>;
template class Patches<double>;

}  // namespace backplane::kernels
