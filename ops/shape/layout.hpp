// Layouts worked out apart from any memory, so that one rule finds a part of a tensor and the same part of its
// gradient.
#pragma once

#include <backplane/function.hpp>

namespace backplane::kernels {

inline constexpr Traits any_tensor{.dtypes = all_dtypes, .strided = true};

/// Unlike normalize_dim, it refuses rank 0.
inline int64_t existing_dim(int64_t dim, int64_t rank) {
  require(rank > 0, "a tensor of rank 0 has no dim ", dim);
  return normalize_dim(dim, rank);
}

/// Counts a negative index from the end.
inline int64_t normalize_index(int64_t index, int64_t dim, int64_t size) {
  require(index >= -size && index < size, "index ", index, " is out of range for dim ", dim, " of size ", size);
  return index < 0 ? index + size : index;
}

struct Layout {
  Shape shape;
  Shape strides;
  int64_t offset = 0;

  static Layout of(const Tensor& tensor) { return {tensor.shape(), tensor.strides()}; }
  static Layout dense(Dims sizes) { return {sizes, row_major_strides(sizes)}; }

  int64_t rank() const { return shape.rank(); }
  Tensor view_of(const Tensor& base) const { return base.as_strided(shape, strides, offset); }

  void push_back(int64_t size, int64_t stride) {
    shape.push_back(size);
    strides.push_back(stride);
  }
  void insert(int64_t dim, int64_t size, int64_t stride) {
    shape.insert(dim, size);
    strides.insert(dim, stride);
  }
  void erase(int64_t dim) {
    shape.erase(dim);
    strides.erase(dim);
  }
  /// Keeps `count` entries of a dim: start, start + step, and so on.
  void narrow(int64_t dim, int64_t start, int64_t count, int64_t step = 1) {
    offset += start * strides[dim];
    shape[dim] = count;
    if (count > 1) strides[dim] *= step;
  }
  Layout narrowed(int64_t dim, int64_t start, int64_t count) const {
    Layout part = *this;
    part.narrow(dim, start, count);
    return part;
  }
};

/// Zeros of any shape, as a broadcast view of one element.
inline Tensor broadcast_zeros(Dims shape, DType dtype) { return scalar(0, dtype).broadcast_to(shape); }

}  // namespace backplane::kernels
