#include "probe/guarded_memory.hpp"

#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <vector>

namespace backplane::gradcheck {
namespace {

constexpr std::size_t zone_bytes = 256;
constexpr std::size_t alignment = 64;

// The payloads correspond, so that one survives a cast to the other type.
constexpr uint32_t poison32 = 0x7F8BAD5E;
constexpr uint64_t poison64 = 0x7FF0000000000000 | uint64_t{poison32 & 0x7FFFFF} << 29;
constexpr uint8_t poison8 = 0xA5;

uint64_t poison_word(DType dtype) {
  if (dtype == boolean) return uint64_t{poison8} * 0x0101010101010101;
  return real_dtype(dtype) == float32 ? uint64_t{poison32} << 32 | poison32 : poison64;
}

struct Buffer {
  void* block;
  std::byte* data;
  std::size_t bytes;
  DType dtype;

  std::size_t total_words() const {
    return (2 * zone_bytes + (bytes + alignment - 1) / alignment * alignment) / sizeof(uint64_t);
  }
  uint64_t* words() const { return reinterpret_cast<uint64_t*>(data - zone_bytes); }

  /// Also restores the guard zones, so that each overrun is reported once.
  std::optional<Overrun> inspect() const {
    std::array<uint64_t, zone_bytes / sizeof(uint64_t)> intact{};
    intact.fill(poison_word(dtype));
    const auto size = static_cast<int64_t>(element_size(dtype));
    const auto zone = static_cast<int64_t>(zone_bytes) / size;
    const auto elements = static_cast<int64_t>(bytes) / size;
    const auto damaged = [&](int64_t element) { return std::memcmp(data + element * size, intact.data(), size) != 0; };
    int64_t reach = 0;
    if (std::memcmp(data + bytes, intact.data(), zone_bytes) != 0) {
      for (reach = zone; !damaged(elements + reach - 1);) --reach;
    } else if (std::memcmp(words(), intact.data(), zone_bytes) != 0) {
      for (reach = -zone; !damaged(reach);) ++reach;
    } else {
      return std::nullopt;
    }
    std::memcpy(words(), intact.data(), zone_bytes);
    std::memcpy(data + bytes, intact.data(), zone_bytes);
    return Overrun{data, elements, reach};
  }
};

class BufferRegistry {
 public:
  void* allocate(std::size_t bytes, DType dtype) {
    Buffer buffer{nullptr, nullptr, bytes, dtype};
    // glibc's aligned_alloc bypasses its cache of small blocks, which makes it several times slower than malloc.
    const std::size_t needed = buffer.total_words() * sizeof(uint64_t);
    std::size_t space = needed + alignment;
    void* start = buffer.block = std::malloc(space);
    if (start == nullptr) return nullptr;
    buffer.data = static_cast<std::byte*>(std::align(alignment, needed, start, space)) + zone_bytes;
    std::fill_n(buffer.words(), buffer.total_words(), poison_word(dtype));
    const std::scoped_lock lock(mutex_);
    return live_.emplace_back(buffer).data;
  }

  void release(void* data) {
    const std::scoped_lock lock(mutex_);
    // Searches from the back, since the newest buffers are usually freed first.
    const auto found = std::ranges::find(live_.rbegin(), live_.rend(), data, &Buffer::data);
    note(*found);
    std::free(found->block);
    live_.erase(std::next(found).base());
  }

  std::optional<Overrun> take_overrun(Buffers inspect) {
    const std::scoped_lock lock(mutex_);
    if (inspect == Buffers::freed_and_live) {
      // An operator that leaks must not make every inspection slower; older buffers are inspected when they are freed.
      constexpr std::size_t max_inspected = 256;
      for (const Buffer& buffer : std::span(live_).last(std::min(live_.size(), max_inspected))) note(buffer);
    }
    return std::exchange(overrun_, std::nullopt);
  }

  int64_t live() {
    const std::scoped_lock lock(mutex_);
    return static_cast<int64_t>(live_.size());
  }

 private:
  void note(const Buffer& buffer) {
    if (const std::optional<Overrun> found = buffer.inspect(); found && !overrun_) overrun_ = found;
  }

  std::mutex mutex_;
  std::vector<Buffer> live_;
  std::optional<Overrun> overrun_;
};

// Never destroyed, since guarded tensors may outlive both the guard and static objects.
BufferRegistry& buffer_registry() {
  static auto* const instance = new BufferRegistry;
  return *instance;
}

const bp_allocator guarded_allocator{sizeof(bp_allocator), nullptr,
                                     [](void*, std::size_t bytes, bp_dtype dtype) {
                                       return buffer_registry().allocate(bytes, static_cast<DType>(dtype));
                                     },
                                     [](void*, void* data, std::size_t) { buffer_registry().release(data); }};

template <class Bits>
WriteState write_state_of_bits(const void* element, Bits poison, Bits quiet) {
  Bits bits = 0;
  std::memcpy(&bits, element, sizeof bits);
  if (bits == poison) return WriteState::never_written;
  const Bits without_sign = bits & (std::numeric_limits<Bits>::max() >> 1);
  return quiet != 0 && (without_sign | quiet) == (poison | quiet) ? WriteState::from_unwritten : WriteState::written;
}

}  // namespace

GuardedMemory::GuardedMemory() : previous_(api().allocator()) { api().set_allocator(&guarded_allocator); }

GuardedMemory::~GuardedMemory() { api().set_allocator(previous_); }

std::optional<Overrun> take_overrun(Buffers inspect) { return buffer_registry().take_overrun(inspect); }
int64_t live_buffers() { return buffer_registry().live(); }

WriteState write_state_of(const Tensor& dense, int64_t index) {
  const DType dtype = real_dtype(dense.dtype());
  const void* at = static_cast<const std::byte*>(dense.raw_data()) + index * element_size(dtype);
  if (dtype == boolean) return write_state_of_bits<uint8_t>(at, poison8, 0);
  if (dtype == float32) return write_state_of_bits<uint32_t>(at, poison32, uint32_t{1} << 22);
  return write_state_of_bits<uint64_t>(at, poison64, dtype == float64 ? uint64_t{1} << 51 : 0);
}

}  // namespace backplane::gradcheck
