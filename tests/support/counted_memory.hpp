#pragma once

#include <atomic>
#include <backplane/api.hpp>
#include <cstdlib>

namespace backplane::testing {

/// Counts the memory of the tensors that are made while it lives.
class CountedMemory {
 public:
  CountedMemory() {
    peak = live.load();
    api().set_allocator(&allocator);
  }
  CountedMemory(const CountedMemory&) = delete;
  CountedMemory& operator=(const CountedMemory&) = delete;
  ~CountedMemory() { api().set_allocator(previous_); }

  int64_t live_bytes() const { return live - live_at_start_; }
  /// Since the latest CountedMemory began. It is exact only while one thread allocates.
  int64_t peak_bytes() const { return peak - live_at_start_; }
  int64_t allocated_bytes() const { return total - total_at_start_; }

 private:
  static inline std::atomic<int64_t> live = 0;
  static inline std::atomic<int64_t> peak = 0;
  static inline std::atomic<int64_t> total = 0;
  static inline const bp_allocator allocator{sizeof(bp_allocator), nullptr,
                                             [](void*, std::size_t bytes, bp_dtype) {
                                               peak = std::max(peak.load(), live += static_cast<int64_t>(bytes));
                                               total += static_cast<int64_t>(bytes);
                                               return std::aligned_alloc(64, bytes / 64 * 64 + 64);
                                             },
                                             [](void*, void* memory, std::size_t bytes) {
                                               live -= static_cast<int64_t>(bytes);
                                               std::free(memory);
                                             }};

  const bp_allocator* previous_ = api().allocator();
  int64_t live_at_start_ = live;
  int64_t total_at_start_ = total;
};

}  // namespace backplane::testing

using backplane::testing::CountedMemory;
