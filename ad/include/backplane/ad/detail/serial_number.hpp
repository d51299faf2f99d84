// Each run of a function gets a serial number, by which its numbers are told from those of any other run.
#pragma once

#include <atomic>
#include <cstdint>

namespace backplane::ad::detail {

[[gnu::visibility("default")]] inline constinit std::atomic<uint32_t> serial_blocks_taken = 0;

/// Never 0 or UINT32_MAX. Threads take them in blocks, so that short runs do not contend.
[[gnu::visibility("default")]] inline uint32_t new_serial_number() {
  constexpr uint32_t block = 64;
  static constinit thread_local uint32_t next = 0;
  while (true) {
    if (next % block == 0) {
      // A library that is loaded later may have a counter of its own, so each starts from a hash of its address.
      const auto first =
          static_cast<uint32_t>(reinterpret_cast<uintptr_t>(&serial_blocks_taken) * 0x9E3779B97F4A7C15 >> 32);
      next = (first + serial_blocks_taken.fetch_add(1, std::memory_order_relaxed)) * block;
    }
    if (const uint32_t serial = next++; serial != 0 && serial != UINT32_MAX) return serial;
  }
}

}  // namespace backplane::ad::detail
