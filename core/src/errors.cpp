#include "errors.hpp"

#include "thread_store.hpp"

namespace backplane::core {

bp_status set_last_error(const char* text) noexcept {
  ++this_thread.error_count;
  try {
    this_thread.last_error = thread_store().error.assign(text != nullptr ? text : "failed without a message").c_str();
  } catch (const std::exception&) {
    this_thread.last_error = "out of memory";
  }
  return BP_FAILED;
}

}  // namespace backplane::core
