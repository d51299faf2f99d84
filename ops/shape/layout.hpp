// Layouts worked out apart from any memory, so that one rule finds a part of a tensor and the same part of its
// gradient.
#pragma once

#include <backplane/function.hpp>
#include <backplane/parallel.hpp>
#include <cstring>

namespace backplane::kernels {

inline constexpr Traits any_tensor{.dtypes = known_dtypes, .strided = true};
/// For the operators that backwards are made of.
inline constexpr Traits any_gradient{.dtypes = gradient_dtypes, .strided = true};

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
  /// Keeps start:stop:step of a dim, by Python's rules.
  void slice(int64_t dim, std::optional<int64_t> start, std::optional<int64_t> stop, int64_t step) {
    require(step != 0, "step must not be 0");
    const int64_t size = shape[dim];
    const bool forwards = step > 0;
    // Going backwards, -1 is the place before the first entry.
    const int64_t lowest = forwards ? 0 : -1;
    const int64_t highest = lowest + size;
    const auto clipped = [&](int64_t bound) { return std::clamp(bound < 0 ? bound + size : bound, lowest, highest); };
    const int64_t first = start ? clipped(*start) : forwards ? lowest : highest;
    const int64_t end = stop ? clipped(*stop) : forwards ? highest : lowest;
    const int64_t span = forwards ? end - first : first - end;
    narrow(dim, first, span > 0 ? 1 + std::abs((span - 1) / step) : 0, step);
  }
  bool is_dense() const {
    int64_t expected = 1;
    for (int64_t dim = rank() - 1; dim >= 0; expected *= shape[dim--]) {
      if (shape[dim] != 1 && strides[dim] != expected) return false;
    }
    return true;
  }
  Layout narrowed(int64_t dim, int64_t start, int64_t count) const {
    Layout part = *this;
    part.narrow(dim, start, count);
    return part;
  }
};

inline void add_to_window(const Tensor& total, const Layout& window, const Tensor& terms) {
  const int64_t count = terms.numel();
  if (count == 0) return;
  if (count > default_grain || !terms.is_contiguous() || !window.is_dense())
    return window.view_of(total).add_from(terms);
  // A short row costs less to add than its view would to make.
  dispatch_differentiable(terms.dtype(), [&]<class T> {
    T* sums = total.mutable_data<T>() + window.offset;
    const T* from = terms.data<T>();
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) sums[i] += from[i];
  });
}

inline void copy_to_window(const Tensor& whole, const Layout& window, const Tensor& values) {
  const int64_t count = values.numel();
  if (count == 0) return;
  if (count > default_grain || values.shape() != Dims(window.shape) || !values.is_contiguous() || !window.is_dense())
    return window.view_of(whole).copy_from(values);
  const std::size_t size = element_size(whole.dtype());
  std::memcpy(static_cast<std::byte*>(whole.raw_mutable_data()) + static_cast<std::size_t>(window.offset) * size,
              values.raw_data(), static_cast<std::size_t>(count) * size);
}

/// A copy, if `part` is a view. A view of a gradient may wait long in a pass, and nothing can reuse the whole till
/// then.
inline Tensor apart(Tensor part) { return api().is_unshared(part.handle()) != 0 ? std::move(part) : part.clone(); }

/// Zeros of any shape, as a broadcast view of one element.
inline Tensor broadcast_zeros(Dims shape, DType dtype) { return scalar(0, dtype).broadcast_to(shape); }

}  // namespace backplane::kernels
