#include "errors.hpp"

#include <string>

namespace backplane::core {
namespace {

/// A thread's message. A static object's destructor may still fail after this has ended, hence the plain pointer.
thread_local constinit const char* current_text = "";
thread_local constinit bool buffer_ended = false;

struct MessageBuffer {
  std::string text;

  ~MessageBuffer() {
    buffer_ended = true;
    current_text = "";
  }
};

}  // namespace

bp_status set_last_error(const char* text) noexcept {
  ++this_thread.error_count;
  if (buffer_ended) {
    current_text = "a call failed while its thread was ending";
    return BP_FAILED;
  }
  try {
    static thread_local MessageBuffer buffer;
    buffer.text = text != nullptr ? text : "failed without a message";
    current_text = buffer.text.c_str();
  } catch (const std::bad_alloc&) {
    current_text = "out of memory";
  }
  return BP_FAILED;
}

const char* last_error() noexcept { return current_text; }

}  // namespace backplane::core
