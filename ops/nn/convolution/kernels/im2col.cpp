#include "nn/convolution/kernels/im2col.hpp"

#include "kernels/round_up.hpp"
#include "nn/kernels/segments.hpp"

namespace backplane::kernels {
namespace {

/// An odd number of cache lines, which spreads the rows over all its sets.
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
HWY_INLINE void gather_run(T* to, const T* from, int64_t step, int64_t length) {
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
      rows_(channels * window.vertical.kernel * window.horizontal.kernel),
      pitch_(pitch_for<T>(columns)),
      joins_runs_(rows_ > 0 && window.vertical.stride == 1 && window.horizontal.stride == 1 &&
                  window.horizontal.output == window.horizontal.input),
      memory_({rows_, pitch_}),
      keep_({joins_runs_ ? window.horizontal.kernel : 0, pitch_}) {
  for (int64_t tap = 0; joins_runs_ && tap < window.horizontal.kernel; ++tap) {
    const Interval reading = window.horizontal.outputs_of(tap);
    for (int64_t i = 0, column = 0; i < pitch_; ++i, column = column + 1 == window.horizontal.output ? 0 : column + 1) {
      keep_.data()[tap * pitch_ + i] = column >= reading.begin && column < reading.end ? 1 : 0;
    }
  }
}

template <class T>
typename Patches<T>::TapRuns Patches<T>::runs_of(int64_t tap_row, int64_t tap_column, Interval output_rows) const {
  const auto& [vertical, horizontal] = window_;
  const Interval rows = vertical.outputs_of(tap_row).within(output_rows);
  const Interval columns = horizontal.outputs_of(tap_column);
  if (rows.empty() || columns.empty()) return {};
  TapRuns runs{.count = rows.size(),
               .length = columns.size(),
               .first = (rows.begin - output_rows.begin) * horizontal.output + columns.begin,
               .pitch = horizontal.output,
               .source = vertical.position(rows.begin, tap_row) * horizontal.input +
                         horizontal.position(columns.begin, tap_column),
               .source_pitch = rows.size() > 1 ? vertical.stride * horizontal.input : 0};
  if (joins_runs_) {
    runs.length += (std::exchange(runs.count, 1) - 1) * runs.pitch;
    runs.keep = keep_.data() + tap_column * pitch_ + runs.first;
  }
  return runs;
}

template <class T>
const std::vector<typename Patches<T>::TapRuns>& Patches<T>::taps_of(Interval output_rows) {
  if (rows_ == 0 || (output_rows.begin == planned_rows_.begin && output_rows.end == planned_rows_.end)) return taps_;
  taps_.clear();
  for (int64_t vertical = 0; vertical < window_.vertical.kernel; ++vertical) {
    for (int64_t horizontal = 0; horizontal < window_.horizontal.kernel; ++horizontal)
      taps_.push_back(runs_of(vertical, horizontal, output_rows));
  }
  planned_rows_ = output_rows;
  return taps_;
}

template <class T>
HWY_FLATTEN void Patches<T>::gather(const T* image, Interval output_rows, int64_t column) {
  using Pack = simd::Pack<T>;
  const std::vector<TapRuns>& taps = taps_of(output_rows);
  const int64_t outputs = output_rows.size() * window_.horizontal.output;
  const int64_t area = window_.input_area();
  const int64_t step = window_.horizontal.stride;
  const int64_t pitch = pitch_;
  T* row = memory_.data() + column;
  for (int64_t left = channels_; left > 0; --left, image += area) {
    for (const TapRuns runs : taps) {
      const T* const from = image + runs.source;
      T* const to = row + runs.first;
      if (runs.keep != nullptr) {
        // Whole packs are quicker than exact ones, and the run then overwrites the excess.
        const int64_t after = outputs - (runs.first + runs.length);
        const auto rounded = [=](int64_t count) {
          return count > 0 ? std::min(outputs, std::max(count, Pack::lanes)) : 0;
        };
        clear_elements(row, rounded(runs.first));
        clear_elements(row + outputs - rounded(after), rounded(after));
        cover_with_packs<T>(runs.length, [=](int64_t i, int64_t count) {
          where(Pack::load(runs.keep + i, count, 0) > 0, Pack::load(from + i, count, 0), 0).store(to + i, count);
        });
      } else {
        if (runs.count * runs.length < outputs) clear_elements(row, outputs);
        for (int64_t i = 0; i < runs.count; ++i) {
          gather_run(to + i * runs.pitch, from + i * runs.source_pitch, step, runs.length);
        }
      }
      row += pitch;
    }
  }
}

template <class T>
HWY_FLATTEN void Patches<T>::scatter_add(T* image, Interval output_rows, int64_t column) {
  using Pack = simd::Pack<T>;
  const std::vector<TapRuns>& taps = taps_of(output_rows);
  const int64_t area = window_.input_area();
  const int64_t step = window_.horizontal.stride;
  const int64_t channels = channels_;
  // A channel's next tap would have to wait for the stores of this one, so a few channels are interleaved.
  constexpr int64_t interleaved = 4;
  for (int64_t first = 0; first < channels; first += interleaved) {
    for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
      const TapRuns runs = taps[tap];
      for (int64_t channel = first; channel < std::min(first + interleaved, channels); ++channel) {
        const T* from = memory_.data() + (channel * std::ssize(taps) + tap) * pitch_ + column + runs.first;
        T* to = image + channel * area + runs.source;
        for (int64_t run = 0; run < runs.count; ++run, from += runs.pitch, to += runs.source_pitch) {
          if (runs.keep != nullptr) {
            for_each_pack<T>(runs.length, [=](int64_t i, int64_t count) {
              const Pack sum = Pack::load(to + i, count, 0);
              where(Pack::load(runs.keep + i, count, 0) > 0, sum + Pack::load(from + i, count, 0), sum)
                  .store(to + i, count);
            });
          } else if (step == 1) {
            add_elements(to, from, runs.length);
          } else {
            for (int64_t i = 0; i < runs.length; ++i) to[i * step] += from[i];
          }
        }
      }
    }
  }
}

template class Patches<float>;
template class Patches<double>;

}  // namespace backplane::kernels
