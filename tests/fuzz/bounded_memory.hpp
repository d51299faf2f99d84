#pragma once

#include <atomic>
#include <backplane/api.hpp>
#include <cstdlib>
#include <cstring>

namespace backplane::fuzz {

/// While it lives, tensors come from a small machine, so that a huge size is an error and a leak shows.
class BoundedMemory {
 public:
  static constexpr std::size_t largest_buffer = 1 << 20;
  static constexpr std::size_t capacity = 64 << 20;

  /// New memory is full of `garbage`.
  explicit BoundedMemory(uint8_t garbage = 0xA5) {
    filling = garbage;
    api().set_allocator(&allocator);
  }
  BoundedMemory(const BoundedMemory&) = delete;
  BoundedMemory& operator=(const BoundedMemory&) = delete;
  ~BoundedMemory() { api().set_allocator(nullptr); }

  static std::size_t live_buffers() { return buffers; }
  /// All bytes that were asked for, also in vain.
  std::size_t requested_bytes() const { return requested - requested_at_start_; }
  bool has_run_out() const { return refusals != refusals_at_start_; }

 private:
  static void* allocate(void* /*user*/, std::size_t bytes, bp_dtype /*dtype*/) {
    requested += bytes;
    void* memory = nullptr;
    // Unlike aligned_alloc, this gives the exact size, whose end a sanitizer then guards.
    if (bytes > largest_buffer || held + bytes > capacity || posix_memalign(&memory, 64, bytes) != 0) {
      ++refusals;
      return nullptr;
    }
    held += bytes;
    ++buffers;
    return std::memset(memory, filling, bytes);
  }
  static void release(void* /*user*/, void* memory, std::size_t bytes) {
    held -= bytes;
    --buffers;
    std::free(memory);
  }

  static inline std::atomic<std::size_t> held = 0;
  static inline std::atomic<std::size_t> buffers = 0;
  static inline std::atomic<std::size_t> requested = 0;
  static inline std::atomic<std::size_t> refusals = 0;
  static inline uint8_t filling = 0;
  static inline const bp_allocator allocator{sizeof(bp_allocator), nullptr, allocate, release};

  std::size_t requested_at_start_ = requested;
  std::size_t refusals_at_start_ = refusals;
};

}  // namespace backplane::fuzz
