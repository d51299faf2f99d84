// A row at a time would fetch a cache line of the source for each element, so tiles go through a buffer, and both sides
// see only whole lines.
#include "tensor/transposed_copy.hpp"

#include <backplane/parallel.hpp>
#include <backplane/strided.hpp>
#include <cstring>

namespace backplane::core {
namespace {

/// The last dim along which a tensor is contiguous for some way; else -1.
int64_t contiguous_dim(const TensorImpl& tensor) {
  constexpr int64_t least_size = 8;
  int64_t dim = tensor.rank - 1;
  while (dim >= 0 && (tensor.strides[dim] != 1 || tensor.shape[dim] < least_size)) --dim;
  return dim;
}

/// The elements of a tile are unsigned integers of their size.
template <class Item>
class TileTurner {
 public:
  static constexpr int64_t side = 64;

  TileTurner(int64_t to_pitch, int64_t from_pitch) : to_pitch_(to_pitch * size), from_pitch_(from_pitch * size) {}

  /// Each of the source's `columns` stretches has `rows` elements. `following` more stretches come after them.
  void copy(std::byte* to, const std::byte* from, int64_t rows, int64_t columns, int64_t following) {
    for (int64_t column = 0; column < columns; column += square) {
      // The CPU does not foresee jumps this long.
      constexpr int64_t ahead = 12;
      for (int64_t next = column + ahead; next < std::min(column + ahead + square, columns + following); ++next) {
        prefetch(from + next * from_pitch_, rows);
      }
      for (int64_t row = column; row < std::min(column + square, rows); ++row) prefetch(to + row * to_pitch_, columns);
      int64_t row = 0;
      for (; column + square <= columns && row + square <= rows; row += square) {
        turn_square(&tile_[row * side + column], from + column * from_pitch_ + row * size);
      }
      for (; row < rows; ++row) {
        for (int64_t i = column; i < std::min(column + square, columns); ++i) {
          std::memcpy(&tile_[row * side + i], from + i * from_pitch_ + row * size, size);
        }
      }
    }
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(to + row * to_pitch_, &tile_[row * side], static_cast<std::size_t>(columns * size));
    }
  }

 private:
  static constexpr int64_t size = sizeof(Item);
  /// As many as fill the 128 bits that every CPU has; bytes go singly.
  static constexpr int64_t square = size == 1 ? 1 : 16 / size;

  static void prefetch(const std::byte* first, int64_t count) {
    for (int64_t byte = 0; byte < count * size; byte += 64) __builtin_prefetch(first + byte);
    __builtin_prefetch(first + count * size - 1);
  }

  void turn_square(Item* to, const std::byte* from) const {
    using Line [[gnu::vector_size(square * size)]] = Item;
    const auto load = [&](int64_t column) {
      Line line;
      std::memcpy(&line, from + column * from_pitch_, sizeof line);
      return line;
    };
    const auto store = [&](int64_t row, Line line) { std::memcpy(to + row * side, &line, sizeof line); };
    if constexpr (square == 1) {
      store(0, load(0));
    } else if constexpr (square == 2) {
      const Line a = load(0);
      const Line b = load(1);
      store(0, __builtin_shufflevector(a, b, 0, 2));
      store(1, __builtin_shufflevector(a, b, 1, 3));
    } else {
      const auto low = [](Line a, Line b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
      const auto high = [](Line a, Line b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
      const Line low_even = low(load(0), load(2));
      const Line low_odd = low(load(1), load(3));
      const Line high_even = high(load(0), load(2));
      const Line high_odd = high(load(1), load(3));
      store(0, low(low_even, low_odd));
      store(1, high(low_even, low_odd));
      store(2, low(high_even, high_odd));
      store(3, high(high_even, high_odd));
    }
  }

  alignas(64) std::array<Item, side * side> tile_;
  int64_t to_pitch_;
  int64_t from_pitch_;
};

template <class Item>
void copy_tiles(const TensorImpl& target, const TensorImpl& source) {
  constexpr int64_t side = TileTurner<Item>::side;
  constexpr int64_t size = sizeof(Item);
  const int64_t row_dim = contiguous_dim(source);
  const int64_t column_dim = contiguous_dim(target);
  const int64_t rows = source.shape[row_dim];
  const int64_t columns = source.shape[column_dim];
  const int64_t to_pitch = target.strides[row_dim];
  const int64_t from_pitch = source.strides[column_dim];
  Shape others = source.dims();
  others[row_dim] = others[column_dim] = 1;
  const StridedRuns<2> matrices(others, {target.steps(), source.steps()});
  const int64_t bands = (rows + side - 1) / side;
  parallel_for(matrices.count() * bands, grain_for(std::min(side, rows) * columns), [&](int64_t begin, int64_t end) {
    TileTurner<Item> turner(to_pitch, from_pitch);
    for (int64_t band = begin; band < end; ++band) {
      const int64_t row = band % bands * side;
      matrices.for_each(band / bands, band / bands + 1, [&](const auto& at, int64_t /*one*/) {
        for (int64_t column = 0; column < columns; column += side) {
          const int64_t width = std::min(side, columns - column);
          turner.copy(static_cast<std::byte*>(target.data) + (at[0] + row * to_pitch + column) * size,
                      static_cast<const std::byte*>(source.data) + (at[1] + column * from_pitch + row) * size,
                      std::min(side, rows - row), width, columns - column - width);
        }
      });
    }
  });
}

}  // namespace

bool is_transposed(const TensorImpl& target, const TensorImpl& source) {
  const int64_t row_dim = contiguous_dim(source);
  const int64_t column_dim = contiguous_dim(target);
  return target.dtype == source.dtype && row_dim >= 0 && column_dim >= 0 && std::abs(source.strides[column_dim]) > 1 &&
         row_dim != column_dim;
}

bool try_transposed_copy(const TensorImpl& target, const TensorImpl& source) {
  if (!is_transposed(target, source)) return false;
  const std::size_t size = element_size(target.type());
  (size == 1 ? copy_tiles<uint8_t> : size == 4 ? copy_tiles<uint32_t> : copy_tiles<uint64_t>)(target, source);
  return true;
}

}  // namespace backplane::core
