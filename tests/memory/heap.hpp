// This program's operator new counts what is live, and can be made to fail.
#pragma once

#include <backplane/api.hpp>
#include <cstdint>

namespace backplane::testing {

int64_t live_allocations();
int64_t live_heap_bytes();

enum class Failing : uint8_t {
  /// Tensors, nodes and buffers: only one of them, or all from that one on.
  one_block,
  all_later_blocks,
  /// Strings, containers and whatever else comes from plain new.
  one_object
};

/// Fails the allocation that comes after `successes` others of its kind.
class FailingHeap {
 public:
  FailingHeap(Failing kind, int64_t successes);
  FailingHeap(const FailingHeap&) = delete;
  FailingHeap& operator=(const FailingHeap&) = delete;
  ~FailingHeap();

  /// Whether the latest FailingHeap has refused anything.
  static bool has_struck();
};

/// Sets the bound of the memory caches for a scope. With 0, every block comes from operator new.
class CacheBound {
 public:
  explicit CacheBound(int64_t bytes = 0) { api().set_option(BP_OPTION_CACHE_BYTES, bytes); }
  CacheBound(const CacheBound&) = delete;
  CacheBound& operator=(const CacheBound&) = delete;
  ~CacheBound() { api().set_option(BP_OPTION_CACHE_BYTES, earlier_); }

 private:
  int64_t earlier_ = api().option(BP_OPTION_CACHE_BYTES);
};

}  // namespace backplane::testing
