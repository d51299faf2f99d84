// The caching allocator: lock-free lists per thread for small blocks, and one shared cache for large buffers.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "thread_state.hpp"

namespace backplane::core {

inline constexpr std::size_t block_alignment = 64;
inline constexpr std::size_t largest_small_block = 4096;

struct BlockCache {
  struct FreeBlock {
    FreeBlock* next;
  };
  std::array<FreeBlock*, largest_small_block / block_alignment + 1> lists{};
  /// In units of block_alignment.
  std::size_t held = 0;

  void clear() noexcept;
};

/// The most that each thread's BlockCache holds, in the same units.
extern std::atomic<std::size_t> block_cache_limit;

void* allocate_uncached_block(std::size_t bytes);
void free_uncached_block(void* block, std::size_t bytes) noexcept;

constexpr std::size_t block_units(std::size_t bytes) { return (bytes + block_alignment - 1) / block_alignment; }

/// Aligned to block_alignment. Any thread may free it, giving the same size.
[[gnu::always_inline]] inline void* allocate_block(std::size_t bytes) {
  BlockCache* cache = this_thread.cache;
  const std::size_t units = block_units(bytes);
  if (bytes > largest_small_block || cache == nullptr || cache->lists[units] == nullptr) {
    return allocate_uncached_block(bytes);
  }
  BlockCache::FreeBlock* block = cache->lists[units];
  cache->lists[units] = block->next;
  cache->held -= units;
  return block;
}

[[gnu::always_inline]] inline void free_block(void* block, std::size_t bytes) noexcept {
  BlockCache* cache = this_thread.cache;
  const std::size_t units = block_units(bytes);
  if (bytes > largest_small_block || cache == nullptr ||
      cache->held + units > block_cache_limit.load(std::memory_order_relaxed)) {
    free_uncached_block(block, bytes);
    return;
  }
  auto* freed = static_cast<BlockCache::FreeBlock*>(block);
  freed->next = cache->lists[units];
  cache->lists[units] = freed;
  cache->held += units;
}

std::size_t cache_limit();
void set_cache_limit(std::size_t bytes);

}  // namespace backplane::core
