// Moves lines between a tensor and a buffer in which each has a SIMD lane to itself.
//
//     lines   a0 a1 a2 ...        buffer   a0 b0 c0 d0 | a1 b1 c1 d1 | a2 b2 c2 d2 ...
//             b0 b1 b2 ...
//
// Scalar code that runs on the buffer's vectors then does all the lines at once, and needs no shuffle.
#pragma once

#include "kernels/transpose.hpp"

namespace backplane::kernels {

/// Where some lines lie. Distances count real numbers, of which a complex element has two.
template <class T>
struct LineGroup {
  /// Of the buffer: 1, or a whole pack.
  int64_t lanes = 1;
  /// The numbers of one element.
  int64_t parts = 1;
  /// From one element of a line to the next.
  int64_t step = 1;
  /// The lines, up to `lanes`.
  int64_t count = 0;
  std::array<int64_t, simd::Pack<T>::lanes> starts{};

  /// Whether each line starts right after the start of the one before, as the columns of a matrix do.
  bool are_side_by_side() const {
    for (int64_t line = 1; line < count; ++line) {
      if (starts[line] != starts[0] + line * parts) return false;
    }
    return true;
  }
};

namespace lane_moves {

namespace hn = simd::hn;

/// A vector whose blocks of 128 bits come from every block_lanes-th of the lines.
template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> load_from_lines(Tag tag, const T* data, const int64_t* starts) {
  if constexpr (hn::MaxLanes(Tag()) == simd::block_lanes<T>) {
    return hn::LoadU(tag, data + *starts);
  } else {
    const hn::Half<Tag> half;
    return Combine(tag, load_from_lines(half, data, starts + hn::MaxLanes(half)), load_from_lines(half, data, starts));
  }
}

/// The reverse, for the first `count` of `starts`.
template <class Tag, class T>
HWY_INLINE void store_to_lines(Tag tag, hn::Vec<Tag> vector, T* data, const int64_t* starts, int64_t count) {
  if constexpr (hn::MaxLanes(Tag()) == simd::block_lanes<T>) {
    if (count > 0) hn::StoreU(vector, tag, data + *starts);
  } else {
    const hn::Half<Tag> half;
    constexpr int64_t middle = hn::MaxLanes(Tag()) / 2;
    store_to_lines(half, LowerHalf(half, vector), data, starts, count);
    store_to_lines(half, UpperHalf(half, vector), data, starts + middle, count - middle);
  }
}

// The four functions below move whole vectors, and return how many elements they have done.

template <class T>
int64_t load_rows(const T* data, const LineGroup<T>& group, int64_t length, T* buffer) {
  using Pack = simd::Pack<T>;
  constexpr int64_t block = simd::block_lanes<T>;
  auto starts = group.starts;
  std::fill(starts.begin() + group.count, starts.end(), starts[0]);
  int64_t i = 0;
  for (; i + block <= length * group.parts; i += block) {
    const auto packs = simd::transposed_blocks<T>([&](int64_t line) __attribute__((always_inline)) {
      return load_from_lines(typename Pack::Tag(), data + i, starts.data() + line);
    });
#pragma GCC unroll 4
    for (int64_t k = 0; k < block; ++k) packs[k].store(buffer + (i + k) * Pack::lanes);
  }
  return i / group.parts;
}

template <class T>
int64_t store_rows(const T* buffer, int64_t length, const LineGroup<T> group, T* data) {
  using Pack = simd::Pack<T>;
  constexpr int64_t block = simd::block_lanes<T>;
  int64_t i = 0;
  for (; i + block <= length * group.parts; i += block) {
    const auto packs = simd::transposed_blocks<T>([&](int64_t k) __attribute__((always_inline)) {
      return Pack::load(buffer + (i + k) * Pack::lanes).raw;
    });
#pragma GCC unroll 4
    for (int64_t line = 0; line < block; ++line) {
      store_to_lines(typename Pack::Tag(), packs[line].raw, data + i, group.starts.data() + line, group.count - line);
    }
  }
  return i / group.parts;
}

/// The hardware does not follow the hundreds of rows that columns cross, so each asks for what the next group needs.
template <class T>
HWY_INLINE void prefetch_next_columns(const T* row, int64_t numbers) {
  const uintptr_t bytes = static_cast<uintptr_t>(numbers) * sizeof(T);
  for (uintptr_t ahead = 2 * bytes; ahead > bytes; ahead -= std::min<uintptr_t>(bytes, 64)) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie beyond the array, where a pointer may not
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(row) + ahead - 1), 0, 2);
  }
}

template <class T>
int64_t load_columns(const T* data, const LineGroup<T> group, int64_t length, T* buffer) {
  using Pack = simd::Pack<T>;
  const typename Pack::Tag tag;
  const int64_t numbers = group.count * group.parts;
  for (int64_t i = 0; i < length; ++i, buffer += group.parts * Pack::lanes) {
    const T* row = data + group.starts[0] + i * group.step;
    prefetch_next_columns(row, group.parts * Pack::lanes);
    const Pack low = Pack::load(row, numbers, 0);
    if (group.parts == 1) {
      low.store(buffer);
    } else {
      const Pack high = numbers > Pack::lanes ? Pack::load(row + Pack::lanes, numbers - Pack::lanes, 0) : Pack(0);
      Pack(ConcatEven(tag, high.raw, low.raw)).store(buffer);
      Pack(ConcatOdd(tag, high.raw, low.raw)).store(buffer + Pack::lanes);
    }
  }
  return length;
}

template <class T>
int64_t store_columns(const T* buffer, int64_t length, const LineGroup<T> group, T* data) {
  using Pack = simd::Pack<T>;
  const int64_t numbers = group.count * group.parts;
  for (int64_t i = 0; i < length; ++i, buffer += group.parts * Pack::lanes) {
    T* row = data + group.starts[0] + i * group.step;
    prefetch_next_columns(row, group.parts * Pack::lanes);
    if (group.parts == 1) {
      Pack::load(buffer).store(row, numbers);
      continue;
    }
    std::array<T, 2 * Pack::lanes> pairs;
    const bool is_full = group.count == Pack::lanes;
    hn::StoreInterleaved2(Pack::load(buffer).raw, Pack::load(buffer + Pack::lanes).raw, typename Pack::Tag(),
                          is_full ? row : pairs.data());
    if (is_full) continue;
    Pack::load(pairs.data()).store(row, numbers);
    if (numbers > Pack::lanes) Pack::load(pairs.data() + Pack::lanes).store(row + Pack::lanes, numbers - Pack::lanes);
  }
  return length;
}

}  // namespace lane_moves

/// Reads the first `length` elements of each line. Lanes without a line get a copy of one, or zeros.
template <class T>
void load_lanes(const T* data, const LineGroup<T>& group, int64_t length, T* buffer) {
  const bool are_dense = group.step == group.parts;
  if (group.lanes == 1 && are_dense) {
    std::copy_n(data + group.starts[0], length * group.parts, buffer);
    return;
  }
  int64_t done = 0;
  if constexpr (simd::Pack<T>::lanes > 1) {
    if (are_dense) {
      done = lane_moves::load_rows(data, group, length, buffer);
    } else if (group.lanes > 1 && group.are_side_by_side()) {
      done = lane_moves::load_columns(data, group, length, buffer);
    }
  }
  buffer += done * group.parts * group.lanes;
  for (int64_t i = done; i < length; ++i) {
    for (int64_t part = 0; part < group.parts; ++part, buffer += group.lanes) {
      const int64_t offset = i * group.step + part;
      for (int64_t lane = 0; lane < group.lanes; ++lane)
        buffer[lane] = lane < group.count ? data[group.starts[lane] + offset] : 0;
    }
  }
}

/// Writes the first `length` elements of each line.
template <class T>
void store_lanes(const T* buffer, int64_t length, const LineGroup<T>& group, T* data) {
  const bool are_dense = group.step == group.parts;
  if (group.lanes == 1 && are_dense) {
    std::copy_n(buffer, length * group.parts, data + group.starts[0]);
    return;
  }
  int64_t done = 0;
  if constexpr (simd::Pack<T>::lanes > 1) {
    if (are_dense) {
      done = lane_moves::store_rows(buffer, length, group, data);
    } else if (group.lanes > 1 && group.are_side_by_side()) {
      done = lane_moves::store_columns(buffer, length, group, data);
    }
  }
  buffer += done * group.parts * group.lanes;
  for (int64_t i = done; i < length; ++i) {
    for (int64_t part = 0; part < group.parts; ++part, buffer += group.lanes) {
      const int64_t offset = i * group.step + part;
      for (int64_t lane = 0; lane < group.count; ++lane) data[group.starts[lane] + offset] = buffer[lane];
    }
  }
}

}  // namespace backplane::kernels
