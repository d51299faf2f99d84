#pragma once

#include <atomic>
#include <boost/container/small_vector.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstdint>

namespace backplane::core {

class RefCount {
 public:
  void increment() noexcept { count_.fetch_add(1, std::memory_order_relaxed); }
  /// Whether that was the last reference. A sole owner skips the locked instruction.
  bool decrement() noexcept { return is_one() || count_.fetch_sub(1, std::memory_order_acq_rel) == 1; }
  bool is_one() const noexcept { return count_.load(std::memory_order_acquire) == 1; }

 private:
  std::atomic<uint32_t> count_{1};
};

template <class T>
using Ref = boost::intrusive_ptr<T>;

/// Takes over the reference that `object` comes with.
template <class T>
Ref<T> adopt(T* object) {
  return Ref<T>(object, false);
}

template <class T, std::size_t N = 8>
using SmallVector = boost::container::small_vector<T, N>;

}  // namespace backplane::core
