// Each thread's latest message, which carries a failure across the C boundary.
#pragma once

#include <backplane/abi.h>

#include <backplane/error.hpp>

#include "thread_state.hpp"

namespace backplane::core {

bp_status set_last_error(const char* text) noexcept;
inline const char* last_error() noexcept { return this_thread.last_error; }

/// Runs a plugin's callback, and throws its failure.
template <class Callback>
void run_callback(Callback callback) {
  const uint32_t earlier = this_thread.error_count;
  if (callback() != BP_OK) fail(this_thread.error_count != earlier ? last_error() : "failed without a message");
}

}  // namespace backplane::core
