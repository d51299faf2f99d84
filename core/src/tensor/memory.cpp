#include "tensor/memory.hpp"

#include <algorithm>
#include <backplane/error.hpp>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "platform.hpp"

namespace backplane::core {
namespace {

#ifdef BACKPLANE_NO_CACHE
constexpr std::size_t default_cache_limit = 0;
#else
constexpr std::size_t default_cache_limit = std::size_t{1} << 30;
#endif

constexpr std::size_t thread_share(std::size_t limit) {
  return std::min<std::size_t>(limit, std::size_t{16} << 20) / block_alignment;
}

void empty_out(BlockCache& cache) {
  for (BlockCache::FreeBlock*& list : cache.lists) {
    while (list != nullptr) std::free(std::exchange(list, list->next));
  }
  cache.held = 0;
}

/// Blocks that are freed after this has ended with its thread go straight to the system.
struct ThreadCache {
  BlockCache cache;

  ThreadCache() { this_thread.cache = &cache; }
  ThreadCache(const ThreadCache&) = delete;
  ThreadCache& operator=(const ThreadCache&) = delete;
  ~ThreadCache() {
    this_thread.cache = nullptr;
    empty_out(cache);
  }
};

/// Touching fresh memory costs several times as much as a pass over it, so freed buffers are kept, by size class.
class BufferCache {
 public:
  void* allocate(std::size_t bytes) {
    const SizeClass size = classify(bytes);
    const std::scoped_lock lock(mutex_);
    void* buffer = take(size.index);
    if (buffer == nullptr) {
      // When shapes change, old sizes make way: the cache never takes the process far beyond its peak use. It grows
      // when a size that made way is wanted again, as it is in a loop whose stages use different sizes.
      if (std::exchange(made_way_[size.index], false)) regrets_ += size.bytes;
      const std::size_t peak = std::max(peak_, in_use_ + size.bytes);
      const std::size_t allowed = peak + std::min(peak / 4 + regrets_, peak + least_room);
      shrink_to(allowed - std::min(allowed, in_use_ + size.bytes));
      buffer = allocate_pages(size.bytes);
      if (buffer == nullptr) {
        shrink_to(0);
        buffer = allocate_pages(size.bytes);
      }
      require(buffer != nullptr, "out of memory: cannot allocate ", bytes, " bytes");
    }
    peak_ = std::max(peak_, in_use_ += size.bytes);
    return buffer;
  }

  void free(void* memory, std::size_t bytes) noexcept {
    const SizeClass size = classify(bytes);
    const std::scoped_lock lock(mutex_);
    in_use_ -= size.bytes;
    if (size.bytes > limit_) {
      std::free(memory);
      return;
    }
    shrink_to(limit_ - size.bytes);
    lists_[size.index] = new (memory) FreeBuffer{lists_[size.index], size.bytes};
    last_used_[size.index] = ++clock_;
    held_ += size.bytes;
  }

  std::size_t limit() {
    const std::scoped_lock lock(mutex_);
    return limit_;
  }

  void set_limit(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    shrink_to(limit_ = bytes);
  }

 private:
  static constexpr std::size_t least_room = std::size_t{8} << 20;
  static constexpr std::size_t steps_per_doubling = 8;
  static constexpr std::size_t class_count = 65 * steps_per_doubling;

  struct FreeBuffer {
    FreeBuffer* next;
    std::size_t bytes;
  };
  struct SizeClass {
    std::size_t index;
    std::size_t bytes;
  };

  static SizeClass classify(std::size_t bytes) {
    const std::size_t step = std::bit_floor(bytes - 1) / steps_per_doubling;
    const std::size_t steps = (bytes + step - 1) / step;
    return {static_cast<std::size_t>(std::countr_zero(step)) * steps_per_doubling + steps, steps * step};
  }

  void* take(std::size_t index) {
    FreeBuffer* buffer = lists_[index];
    if (buffer == nullptr) return nullptr;
    lists_[index] = buffer->next;
    held_ -= buffer->bytes;
    return buffer;
  }

  void shrink_to(std::size_t bytes) {
    while (held_ > bytes) {
      std::size_t stalest = class_count;
      for (std::size_t i = 0; i < class_count; ++i) {
        if (lists_[i] != nullptr && (stalest == class_count || last_used_[i] < last_used_[stalest])) stalest = i;
      }
      std::free(take(stalest));
      made_way_[stalest] = true;
    }
  }

  std::mutex mutex_;
  std::array<FreeBuffer*, class_count> lists_{};
  std::array<uint64_t, class_count> last_used_{};
  std::array<bool, class_count> made_way_{};
  std::size_t regrets_ = 0;
  uint64_t clock_ = 0;
  std::size_t held_ = 0;
  std::size_t in_use_ = 0;
  std::size_t peak_ = 0;
  std::size_t limit_ = default_cache_limit;
};

BufferCache& buffers() {
  static auto* const cache = new BufferCache;
  return *cache;
}

}  // namespace

constinit std::atomic<std::size_t> block_cache_limit{thread_share(default_cache_limit)};

void* allocate_uncached_block(std::size_t bytes) {
  if (bytes > largest_small_block) return buffers().allocate(bytes);
  static thread_local ThreadCache started;
  void* block = std::aligned_alloc(block_alignment, block_units(bytes) * block_alignment);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void free_uncached_block(void* block, std::size_t bytes) noexcept {
  if (bytes > largest_small_block) {
    buffers().free(block, bytes);
  } else {
    std::free(block);
  }
}

std::size_t cache_limit() { return buffers().limit(); }

void set_cache_limit(std::size_t bytes) {
  block_cache_limit = thread_share(bytes);
  if (this_thread.cache != nullptr) empty_out(*this_thread.cache);
  buffers().set_limit(bytes);
}

}  // namespace backplane::core
