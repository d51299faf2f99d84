#include "heap.hpp"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

namespace backplane::testing {
namespace {

constinit std::atomic<int64_t> allocations = 0;
constinit std::atomic<int64_t> heap_bytes = 0;
constinit std::atomic<bool> armed = false;
constinit std::atomic<Failing> failing = Failing::one_block;
constinit std::atomic<int64_t> successes_left = 0;

bool must_fail(bool is_block) {
  if (!armed || is_block == (failing == Failing::one_object)) return false;
  const int64_t left = successes_left--;
  return left == 0 || (left < 0 && failing == Failing::all_later_blocks);
}

/// Only the core's allocator asks for an alignment.
void* take(std::size_t bytes, std::align_val_t alignment = {}) noexcept {
  const bool is_block = alignment != std::align_val_t{};
  if (must_fail(is_block)) return nullptr;
  void* memory = is_block ? memalign(static_cast<std::size_t>(alignment), bytes) : std::malloc(bytes);
  if (memory == nullptr) return nullptr;
  ++allocations;
  heap_bytes += static_cast<int64_t>(malloc_usable_size(memory));
  return memory;
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

[[gnu::noinline]] void give_back(void* memory) noexcept {
  if (memory == nullptr) return;
  --allocations;
  heap_bytes -= static_cast<int64_t>(malloc_usable_size(memory));
  std::free(memory);
}

}  // namespace

int64_t live_allocations() { return allocations; }
int64_t live_heap_bytes() { return heap_bytes; }

FailingHeap::FailingHeap(Failing kind, int64_t successes) {
  failing = kind;
  successes_left = successes;
  armed = true;
}

FailingHeap::~FailingHeap() { armed = false; }

bool FailingHeap::has_struck() { return successes_left < 0; }

}  // namespace backplane::testing

namespace heap = backplane::testing;

void* operator new(std::size_t bytes) { return heap::or_throw(heap::take(bytes)); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return heap::take(bytes); }
void* operator new(std::size_t bytes, std::align_val_t to) { return heap::or_throw(heap::take(bytes, to)); }
void* operator new(std::size_t bytes, std::align_val_t to, const std::nothrow_t& /*tag*/) noexcept {
  return heap::take(bytes, to);
}
void operator delete(void* memory) noexcept { heap::give_back(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { heap::give_back(memory); }
void operator delete(void* memory, std::align_val_t /*to*/) noexcept { heap::give_back(memory); }
void operator delete(void* memory, std::size_t /*bytes*/, std::align_val_t /*to*/) noexcept { heap::give_back(memory); }
