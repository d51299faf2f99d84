// OpenMP ends the process if it cannot start a thread, and OpenBLAS retries for ever if it cannot map a buffer. So we
// try first. Neither function keeps what it got, and neither uses the heap.
#pragma once

#include <cstdint>

namespace backplane::internal {

inline constexpr int64_t mebibyte = int64_t{1} << 20;
inline constexpr int max_threads = 1024;

/// Whether that much more memory can be mapped.
bool has_address_space(int64_t bytes) noexcept;

/// Whether `count` more threads, with stacks of OpenMP's size, can run at once. It is at most max_threads.
bool can_start_threads(int count) noexcept;

}  // namespace backplane::internal
