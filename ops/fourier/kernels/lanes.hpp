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

  bool are_dense() const { return step == parts; }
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

// Rows are read and written a whole vector at a time, and the buffer in blocks of 128 bits. Rows that lie 4 KiB apart
// push each other out of the cache, so coming back for each block would be slow.

template <class T>
void load_rows(const T* data, const LineGroup<T> group, int64_t numbers, T* buffer) {
  using Pack = simd::Pack<T>;
  constexpr int64_t block = simd::block_lanes<T>;
  for (int64_t i = 0; i < numbers; i += Pack::lanes) {
    for (int64_t first = 0; first < Pack::lanes; first += block) {
      const auto packs = simd::transposed_blocks<T>([&](int64_t k) __attribute__((always_inline)) {
        return Pack::load(data + (group.starts[std::min(first + k, group.count - 1)] + i), numbers - i, 0).raw;
      });
#pragma GCC unroll 4
      for (int64_t k = 0; k < block; ++k) {
        simd::store_blocks(typename Pack::Tag(), packs[k].raw, buffer + (i + k) * Pack::lanes + first,
                           block * Pack::lanes);
      }
    }
  }
}

template <class T>
void store_rows(const T* buffer, int64_t numbers, const LineGroup<T> group, T* data) {
  using Pack = simd::Pack<T>;
  constexpr int64_t block = simd::block_lanes<T>;
  for (int64_t i = 0; i < numbers; i += Pack::lanes) {
    for (int64_t first = 0; first < group.count; first += block) {
      const auto packs = simd::load_transposed(buffer + i * Pack::lanes + first, Pack::lanes);
#pragma GCC unroll 4
      for (int64_t k = 0; k < block; ++k) {
        if (first + k < group.count) packs[k].store(data + (group.starts[first + k] + i), numbers - i);
      }
    }
  }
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
void load_columns(const T* data, const LineGroup<T> group, int64_t length, T* buffer) {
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
}

template <class T>
void store_columns(const T* buffer, int64_t length, const LineGroup<T> group, T* data) {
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
}

}  // namespace lane_moves

/// Reads the first `length` elements of each line. Lanes without a line get a copy of one, or zeros.
/// Here and below, the buffer needs room for `lanes` more numbers of each line, whose values are of no use.
template <class T>
void load_lanes(const T* data, const LineGroup<T>& group, int64_t length, T* buffer) {
  if constexpr (simd::Pack<T>::lanes > 1) {
    if (group.lanes > 1 && group.are_dense()) return lane_moves::load_rows(data, group, length * group.parts, buffer);
    if (group.lanes > 1 && group.are_side_by_side()) return lane_moves::load_columns(data, group, length, buffer);
  }
  if (group.are_dense()) {
    std::copy_n(data + group.starts[0], length * group.parts, buffer);
    return;
  }
  for (int64_t i = 0; i < length; ++i) {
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
  if constexpr (simd::Pack<T>::lanes > 1) {
    if (group.lanes > 1 && group.are_dense()) return lane_moves::store_rows(buffer, length * group.parts, group, data);
    if (group.lanes > 1 && group.are_side_by_side()) return lane_moves::store_columns(buffer, length, group, data);
  }
  if (group.are_dense()) {
    std::copy_n(buffer, length * group.parts, data + group.starts[0]);
    return;
  }
  for (int64_t i = 0; i < length; ++i) {
    for (int64_t part = 0; part < group.parts; ++part, buffer += group.lanes) {
      const int64_t offset = i * group.step + part;
      for (int64_t lane = 0; lane < group.count; ++lane) data[group.starts[lane] + offset] = buffer[lane];
    }
  }
}

}  // namespace backplane::kernels
