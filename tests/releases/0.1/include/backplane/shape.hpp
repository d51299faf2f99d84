#pragma once

#include <algorithm>
#include <array>
#include <backplane/error.hpp>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <optional>
#include <span>

namespace backplane {

/// A borrowed list for parameters. Unlike std::span it also takes braces, which last until the call returns.
template <class T>
class List : public std::span<const T> {
 public:
  using std::span<const T>::span;  // NOLINT(modernize-use-equals-default): it mistakes an inherited constructor
  constexpr List() = default;
  constexpr List(std::span<const T> items) : std::span<const T>(items) {}
  constexpr List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

/// Borrowed sizes, strides or dim numbers. Keep a Shape instead to hold on to them.
class Dims {
 public:
  constexpr Dims() = default;
  constexpr Dims(const int64_t* first, std::size_t count) : first_(first), count_(count) {}
  constexpr Dims(std::initializer_list<int64_t> items) : Dims(items.begin(), items.size()) {}
  template <class Range>
    requires requires(const Range& range) { std::span<const int64_t>(range.data(), range.size()); }
  constexpr Dims(const Range& range) : Dims(range.data(), range.size()) {}

  constexpr const int64_t* data() const { return first_; }
  constexpr const int64_t* begin() const { return first_; }
  constexpr const int64_t* end() const { return first_ + count_; }
  constexpr std::size_t size() const { return count_; }
  constexpr int64_t rank() const { return static_cast<int64_t>(count_); }
  constexpr bool empty() const { return count_ == 0; }
  constexpr int64_t operator[](int64_t index) const { return first_[index]; }
  constexpr int64_t back() const { return first_[count_ - 1]; }
  constexpr Dims first(int64_t count) const { return {first_, static_cast<std::size_t>(count)}; }
  constexpr Dims last(int64_t count) const { return {end() - count, static_cast<std::size_t>(count)}; }
  constexpr Dims from(int64_t index) const { return last(rank() - index); }

  /// Refuses a product beyond int64.
  int64_t product() const {
    int64_t total = 1;
    for (const int64_t size : *this) require(!__builtin_mul_overflow(total, size, &total), *this, " is too large");
    return total;
  }

 private:
  const int64_t* first_ = nullptr;
  std::size_t count_ = 0;
};

constexpr bool operator==(Dims a, Dims b) {
  if (a.size() != b.size()) return false;
  for (int64_t i = 0; i < a.rank(); ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}

/// Up to BP_MAX_RANK sizes or strides, stored inline.
class Shape {
 public:
  // NOLINTNEXTLINE(modernize-use-equals-default): `Shape{}` would then zero the whole capacity.
  Shape() {}
  Shape(Dims dims) { append(dims); }
  Shape(std::initializer_list<int64_t> sizes) : Shape(Dims(sizes)) {}
  Shape(const Shape& other) : Shape(Dims(other)) {}
  Shape& operator=(const Shape& other) {
    rank_ = other.rank_;
    for (int64_t i = 0; i < rank_; ++i) (*this)[i] = other[i];
    return *this;
  }

  static Shape filled(int64_t rank, int64_t value) {
    Shape shape;
    for (int64_t i = 0; i < rank; ++i) shape.push_back(value);
    return shape;
  }

  int64_t* data() { return items_.data(); }
  const int64_t* data() const { return items_.data(); }
  int64_t* begin() { return data(); }
  int64_t* end() { return data() + rank_; }
  const int64_t* begin() const { return data(); }
  const int64_t* end() const { return data() + rank_; }
  std::size_t size() const { return static_cast<std::size_t>(rank_); }
  int64_t rank() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  int64_t& operator[](int64_t index) { return data()[index]; }
  int64_t operator[](int64_t index) const { return data()[index]; }
  int64_t& back() { return data()[rank_ - 1]; }
  int64_t back() const { return data()[rank_ - 1]; }
  int64_t product() const { return Dims(*this).product(); }

  void push_back(int64_t size) {
    require(rank_ < BP_MAX_RANK, "a tensor has at most ", BP_MAX_RANK, " dims");
    data()[rank_++] = size;
  }
  void append(Dims dims) {
    for (const int64_t size : dims) push_back(size);
  }
  void insert(int64_t index, int64_t size) {
    push_back(size);
    for (int64_t i = rank_ - 1; i > index; --i) std::swap((*this)[i], (*this)[i - 1]);
  }
  void erase(int64_t index) {
    --rank_;
    for (int64_t i = index; i < rank_; ++i) (*this)[i] = (*this)[i + 1];
  }

 private:
  int64_t rank_ = 0;
  std::array<int64_t, BP_MAX_RANK> items_;
};

/// As "[2, 3]". A Shape converts.
template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, Dims dims) {
  return out << message(dims);
}

/// Counts a negative dim from the end. Rank 0 accepts 0 and -1, as if it had one dim.
inline int64_t normalize_dim(int64_t dim, int64_t rank) {
  const int64_t count = std::max<int64_t>(rank, 1);
  require(dim >= -count && dim < count, "dim ", dim, " is out of range for rank ", rank);
  return dim < 0 ? dim + count : dim;
}

/// Whether NumPy's broadcasting stretches `from` to exactly `to`.
inline bool broadcasts_to(Dims from, Dims to) {
  if (from.rank() > to.rank()) return false;
  const Dims aligned = to.last(from.rank());
  for (int64_t i = 0; i < from.rank(); ++i) {
    if (from[i] != aligned[i] && from[i] != 1) return false;
  }
  return true;
}

inline Shape broadcast_shapes(Dims a, Dims b) {
  Shape result = a.rank() >= b.rank() ? a : b;
  const Dims shorter = a.rank() >= b.rank() ? b : a;
  int64_t* aligned = result.end() - shorter.rank();
  for (int64_t i = 0; i < shorter.rank(); ++i) {
    if (aligned[i] == 1) aligned[i] = shorter[i];
    require(shorter[i] == aligned[i] || shorter[i] == 1, "shapes ", a, " and ", b, " do not broadcast");
  }
  return result;
}

/// The strides that read a layout as if it had been broadcast to `rank` dims.
inline Shape broadcast_strides(Dims shape, Dims strides, int64_t rank) {
  Shape result = Shape::filled(rank - shape.rank(), 0);
  for (int64_t i = 0; i < shape.rank(); ++i) result.push_back(shape[i] == 1 ? 0 : strides[i]);
  return result;
}

inline Shape row_major_strides(Dims shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int64_t i = shape.rank() - 1; i >= 0; --i) {
    strides[i] = stride;
    require(!__builtin_mul_overflow(stride, std::max<int64_t>(shape[i], 1), &stride), shape, " is too large");
  }
  return strides;
}

}  // namespace backplane
