#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>

namespace backplane::core {

/// A list that holds its first N items inline. A small operator's call makes about ten of these, and Boost's costs
/// several times the instructions to make and to end.
template <class T, std::size_t N = 8>
class SmallVector {
 public:
  // NOLINTNEXTLINE(modernize-use-equals-default): that would let `{}` zero the inline items.
  SmallVector() {}
  SmallVector(const SmallVector&) = delete;
  SmallVector& operator=(const SmallVector&) = delete;
  ~SmallVector() {
    clear();
    if (capacity_ > N) [[unlikely]]
      ::operator delete(items_);
  }

  std::size_t size() const { return size_; }
  T* data() { return items_; }
  const T* data() const { return items_; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  T& operator[](std::size_t index) { return items_[index]; }
  const T& operator[](std::size_t index) const { return items_[index]; }

  T& push_back(T item) {
    if (size_ == capacity_) [[unlikely]]
      grow(2 * size());
    return *new (items_ + size_++) T(std::move(item));
  }
  /// Leaves the new items for the caller to write.
  T* resize_for_overwrite(std::size_t count) {
    static_assert(std::is_trivial_v<T>);
    if (count > N && count > capacity_) [[unlikely]]
      grow(count);
    size_ = static_cast<uint32_t>(count);
    return items_;
  }
  void clear() {
    std::destroy_n(items_, size_);
    size_ = 0;
  }

 private:
  static constexpr std::size_t item_bytes = sizeof(T);  // NOLINT(bugprone-sizeof-expression): T may be a pointer

  [[gnu::noinline, gnu::cold]] void grow(std::size_t capacity) {
    if (capacity > UINT32_MAX) throw std::bad_alloc();
    T* larger = static_cast<T*>(::operator new(capacity* item_bytes));
    std::uninitialized_move_n(items_, size_, larger);
    std::destroy_n(items_, size_);
    if (capacity_ > N) ::operator delete(items_);
    items_ = larger;
    capacity_ = static_cast<uint32_t>(capacity);
  }

  alignas(T) std::array<std::byte, N * item_bytes> inline_;
  T* items_ = reinterpret_cast<T*>(inline_.data());
  uint32_t size_ = 0;
  uint32_t capacity_ = N;
};

}  // namespace backplane::core
