#include "tensor/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <backplane/error.hpp>
#include <bit>
#include <mutex>
#include <new>
#include <utility>

#include "fork_safety.hpp"
#include "thread_store.hpp"

namespace backplane::core {
namespace {

// Without the caches no size is rounded up either, so that a sanitizer sees where each block ends.
#ifdef BACKPLANE_NO_CACHE
constexpr bool has_caches = false;
#else
constexpr bool has_caches = true;
#endif

constexpr std::size_t default_cache_limit = has_caches ? std::size_t{1} << 30 : 0;

constexpr std::size_t thread_share(std::size_t limit) {
  return std::min<std::size_t>(limit, std::size_t{16} << 20) / block_alignment;
}

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

constexpr bool is_huge(std::size_t bytes) { return bytes >= 2 * huge_page_bytes; }
constexpr std::align_val_t alignment_for(std::size_t bytes) {
  return std::align_val_t{is_huge(bytes) ? huge_page_bytes : block_alignment};
}

/// Null if there is no memory. It comes from operator new, which a host may have replaced to count or to limit it.
void* from_system(std::size_t bytes) noexcept {
  void* memory = ::operator new(bytes, alignment_for(bytes), std::nothrow);
  if (memory != nullptr && is_huge(bytes)) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void to_system(void* memory, std::size_t bytes) noexcept { ::operator delete(memory, alignment_for(bytes)); }

/// Touching fresh memory costs several times as much as a pass over it, so freed buffers are kept, by size class.
class BufferCache {
 public:
  /// Null if there is no memory.
  void* allocate(std::size_t bytes) {
    const SizeClass size = classify(bytes);
    const std::scoped_lock lock(mutex_);
    void* buffer = take(size.index);
    if (buffer == nullptr) {
      // Buffers of other sizes are evicted first, so that the cache keeps the process within a quarter above its peak
      // use. That allowance grows when an evicted size is wanted again, as in a loop whose stages use different sizes.
      if (std::exchange(was_evicted_[size.index], false)) evicted_too_soon_ += size.bytes;
      const std::size_t peak = std::max(peak_, in_use_ + size.bytes);
      const std::size_t allowed = peak + std::min(peak / 4 + evicted_too_soon_, peak + min_room);
      shrink_to(allowed - std::min(allowed, in_use_ + size.bytes));
      buffer = from_system(size.bytes);
      if (buffer == nullptr) {
        shrink_to(0);
        buffer = from_system(size.bytes);
      }
      if (buffer == nullptr) return nullptr;
    }
    peak_ = std::max(peak_, in_use_ += size.bytes);
    return buffer;
  }

  void free(void* memory, std::size_t bytes) noexcept {
    const SizeClass size = classify(bytes);
    const std::scoped_lock lock(mutex_);
    in_use_ -= size.bytes;
    if (size.bytes > limit_) return to_system(memory, size.bytes);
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
  static constexpr std::size_t min_room = std::size_t{8} << 20;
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
      std::size_t least_recent = class_count;
      for (std::size_t i = 0; i < class_count; ++i) {
        if (lists_[i] != nullptr && (least_recent == class_count || last_used_[i] < last_used_[least_recent]))
          least_recent = i;
      }
      const std::size_t freed = lists_[least_recent]->bytes;
      to_system(take(least_recent), freed);
      was_evicted_[least_recent] = true;
    }
  }

  ShortMutex mutex_;
  std::array<FreeBuffer*, class_count> lists_{};
  std::array<uint64_t, class_count> last_used_{};
  std::array<bool, class_count> was_evicted_{};
  std::size_t evicted_too_soon_ = 0;
  uint64_t clock_ = 0;
  std::size_t held_ = 0;
  std::size_t in_use_ = 0;
  std::size_t peak_ = 0;
  std::size_t limit_ = default_cache_limit;
};

constinit BufferCache buffers;
static_assert(std::is_trivially_destructible_v<BufferCache>, "static destructors may still free tensors");

}  // namespace

constinit std::atomic<std::size_t> block_cache_limit{thread_share(default_cache_limit)};

void BlockCache::clear() noexcept {
  for (FreeBlock*& list : lists) {
    while (list != nullptr) to_system(std::exchange(list, list->next), largest_small_block);
  }
  held = 0;
}

void* allocate_uncached_block(std::size_t bytes) {
  void* block = nullptr;
  if (!has_caches) {
    block = from_system(bytes);
  } else if (bytes > largest_small_block) {
    block = buffers.allocate(bytes);
  } else {
    if (this_thread.cache == nullptr) this_thread.cache = &thread_store().blocks;
    block = from_system(block_units(bytes) * block_alignment);
  }
  require(block != nullptr, ErrorKind::out_of_memory, "out of memory: cannot allocate ", bytes, " bytes");
  return block;
}

void free_uncached_block(void* block, std::size_t bytes) noexcept {
  if (has_caches && bytes > largest_small_block) return buffers.free(block, bytes);
  to_system(block, bytes);
}

std::size_t cache_limit() { return buffers.limit(); }

void set_cache_limit(std::size_t bytes) {
  block_cache_limit = thread_share(bytes);
  if (this_thread.cache != nullptr) this_thread.cache->clear();
  buffers.set_limit(bytes);
}

}  // namespace backplane::core
