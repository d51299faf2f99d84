// Working memory that is too large for a small stack, and needed too often to be allocated for each call.
#pragma once

#include <cstddef>

namespace backplane::kernels {

inline constexpr std::size_t thread_scratch_bytes = std::size_t{144} << 10;
inline constexpr std::size_t thread_scratch_alignment = 64;

/// The calling thread's own block, which lasts as long as the thread. It has one user at a time, so call no operator
/// while using it.
void* thread_scratch();

}  // namespace backplane::kernels
