#include "shape/borders.hpp"

#include <backplane/create.hpp>
#include <backplane/parallel.hpp>
#include <cstring>

namespace backplane::kernels {
namespace {

/// One dim, with positions counted as in the tensor without borders: the padded dim runs from `begin` to `end`.
/// A position outside [0, size) is a copy of position origin + slope * position, with an origin for each side.
struct PaddedDim {
  int64_t size;
  int64_t begin;
  int64_t end;
  int64_t slope = 0;
  int64_t origin_before = 0;
  int64_t origin_after = 0;
  int64_t stride = 0;
  int64_t padded_stride = 0;

  int64_t source_of(int64_t position) const {
    if (position >= 0 && position < size) return position;
    return (position < 0 ? origin_before : origin_after) + slope * position;
  }
};

PaddedDim padded_dim(int64_t dim, int64_t size, int64_t before, int64_t after, std::string_view mode) {
  // No tensor is this long, and sums of such numbers cannot overflow.
  constexpr int64_t limit = int64_t{1} << 60;
  require(std::min(before, after) > -limit && std::max(before, after) < limit, "the widths ", before, " and ", after,
          " are too large");
  require(size + before + after >= 0, "the widths ", before, " and ", after, " crop more than the ", size,
          " entries of dim ", dim);
  PaddedDim padded{size, -before, size + after};
  int64_t widest = 0;
  if (mode == "reflect") {
    widest = size - 1;
    padded.slope = -1;
    padded.origin_after = 2 * (size - 1);
  } else if (mode == "replicate") {
    widest = size > 0 ? limit : 0;
    padded.origin_after = size - 1;
  } else {
    // What wraps around is what is left after cropping.
    widest = size + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    padded.slope = 1;
    padded.origin_before = widest;
    padded.origin_after = -widest;
  }
  widest = std::max<int64_t>(widest, 0);
  require(std::max(before, after) <= widest, "in mode ", mode, ", dim ", dim, " of size ", size,
          " takes widths of at most ", widest, ", but they are ", before, " and ", after);
  return padded;
}

/// Pairs the elements of a dense padded tensor with those of the dense tensor that it was made from. A plane is one
/// entry of the dims that come before the padded ones.
class Borders {
 public:
  Borders(Dims shape, Dims widths, std::string_view mode)
      : padded_shape_(shape), first_(shape.rank() - widths.rank() / 2) {
    for (int64_t dim = first_; dim < shape.rank(); ++dim) {
      const int64_t pair = 2 * (shape.rank() - 1 - dim);
      dims_[dim] = padded_dim(dim, shape[dim], widths[pair], widths[pair + 1], mode);
      padded_shape_[dim] = dims_[dim].end - dims_[dim].begin;
    }
    const Shape strides = row_major_strides(shape);
    const Shape padded_strides = row_major_strides(padded_shape_);
    for (int64_t dim = first_; dim < shape.rank(); ++dim) {
      dims_[dim].stride = strides[dim];
      dims_[dim].padded_stride = padded_strides[dim];
    }
    plane_ = shape.from(first_).product();
  }

  Dims padded_shape() const { return padded_shape_; }

  /// Calls start(offset, count) for each plane, and then move(padded offset, offset, count) for its runs of elements.
  /// A plane belongs to one thread.
  template <class Start, class Move>
  void for_each_run(const Start& start, const Move& move) const {
    const int64_t padded_plane = padded_shape().from(first_).product();
    parallel_for(padded_shape().first(first_).product(), grain_for(padded_plane), [&](int64_t begin, int64_t end) {
      for (int64_t plane = begin; plane < end; ++plane) {
        start(plane * plane_, plane_);
        walk(first_, plane * padded_plane, plane * plane_, move);
      }
    });
  }

 private:
  template <class Move>
  void walk(int64_t dim, int64_t padded_at, int64_t at, const Move& move) const {
    const PaddedDim& outer = dims_[dim];
    const int64_t last = padded_shape_.rank() - 1;
    const PaddedDim row = dims_[last];
    if (dim == last) return walk_row(row, padded_at, at, move);
    for (int64_t i = outer.begin; i < outer.end; ++i, padded_at += outer.padded_stride) {
      const int64_t source = at + outer.source_of(i) * outer.stride;
      if (dim + 1 == last) {
        walk_row(row, padded_at, source, move);
      } else {
        walk(dim + 1, padded_at, source, move);
      }
    }
  }

  template <class Move>
  [[gnu::always_inline]] static void walk_row(const PaddedDim& row, int64_t padded_at, int64_t at, const Move& move) {
    const int64_t inside = std::clamp<int64_t>(0, row.begin, row.end);
    const int64_t outside = std::clamp(row.size, row.begin, row.end);
    padded_at -= row.begin;
    for (int64_t i = row.begin; i < inside; ++i) move(padded_at + i, at + row.origin_before + row.slope * i, 1);
    if (inside < outside) move(padded_at + inside, at + inside, outside - inside);
    for (int64_t i = outside; i < row.end; ++i) move(padded_at + i, at + row.origin_after + row.slope * i, 1);
  }

  Shape padded_shape_;
  int64_t first_;
  int64_t plane_ = 0;
  std::array<PaddedDim, BP_MAX_RANK> dims_{};
};

/// Elements are only moved, so dtypes of one size share this.
template <std::size_t Size>
void copy_with_borders(void* padded, const void* x, const Borders& borders) {
  using Item = std::array<std::byte, Size>;
  borders.for_each_run([](int64_t /*at*/, int64_t /*count*/) {},
                       [to = static_cast<Item*>(padded), from = static_cast<const Item*>(x)](
                           int64_t padded_at, int64_t at, int64_t count) {
                         std::memcpy(to + padded_at, from + at, static_cast<std::size_t>(count) * Size);
                       });
}

}  // namespace

Tensor add_borders(const Tensor& x, Dims widths, std::string_view mode) {
  require(mode == "reflect" || mode == "replicate" || mode == "circular",
          R"(mode must be "constant", "reflect", "replicate" or "circular", but is ")", mode, '"');
  if (widths.empty()) return x.clone();
  const Borders borders(x.shape(), widths, mode);
  Tensor padded = empty(borders.padded_shape(), x.dtype());
  if (padded.numel() == 0) return padded;
  const Tensor dense = x.contiguous();
  const auto copy = dispatch_any(x.dtype(), []<class T> { return &copy_with_borders<sizeof(T)>; });
  copy(padded.raw_mutable_data(), dense.raw_data(), borders);
  return padded;
}

Tensor fold_borders(const Tensor& padded, Dims widths, std::string_view mode) {
  if (widths.empty()) return padded;
  Shape shape = padded.shape();
  for (int64_t i = 0; i < widths.rank(); ++i) shape[shape.rank() - 1 - i / 2] -= widths[i];
  if (padded.numel() == 0) return zeros(shape, padded.dtype());
  const Borders borders(shape, widths, mode);
  const Tensor dense = padded.contiguous();
  Tensor sums = empty(shape, padded.dtype());
  dispatch_differentiable(padded.dtype(), [&]<class T> {
    T* const to = sums.mutable_data<T>();
    // Zeroing a plane just before its turn leaves it in the cache.
    borders.for_each_run([to](int64_t at, int64_t count) { std::fill_n(to + at, count, T{}); },
                         [to, from = dense.data<T>()](int64_t padded_at, int64_t at, int64_t count) {
#pragma omp simd
                           for (int64_t i = 0; i < count; ++i) to[at + i] += from[padded_at + i];
                         });
  });
  return sums;
}

}  // namespace backplane::kernels
