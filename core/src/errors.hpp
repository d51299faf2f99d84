// Each thread's latest message and its kind, which carry a failure across the C boundary.
#pragma once

#include <backplane/abi.h>

#include <backplane/error.hpp>

#include "thread_state.hpp"

namespace backplane::core {

bp_status set_last_error(bp_error_kind kind, const char* text) noexcept;
/// abi.h's `fail`. Plugins of level 1 know no kinds, so one is kept if they pass a failure's message on.
bp_status set_last_error_without_kind(const char* text) noexcept;
inline const char* last_error() noexcept { return this_thread.last_error; }

/// Throws the latest failure, provided that it came after the thread had counted `error_count` of them.
[[noreturn]] void throw_failure_since(uint32_t error_count);

/// Runs a plugin's callback, and throws its failure.
template <class Callback>
void run_callback(Callback callback) {
  const uint32_t earlier = this_thread.error_count;
  if (callback() != BP_OK) throw_failure_since(earlier);
}

}  // namespace backplane::core
