#include "errors.hpp"

#include "thread_store.hpp"

namespace backplane::core {

bp_status set_last_error(bp_error_kind kind, const char* text) noexcept {
  ++this_thread.error_count;
  try {
    this_thread.last_error = thread_store().error.assign(text != nullptr ? text : "failed without a message").c_str();
    this_thread.last_error_kind = kind;
  } catch (const std::exception&) {
    this_thread.last_error = "out of memory";
    this_thread.last_error_kind = BP_ERROR_OUT_OF_MEMORY;
  }
  return BP_FAILED;
}

bp_status set_last_error_without_kind(const char* text) noexcept {
  const std::string_view latest = last_error();
  const bool passes_on = text != nullptr && !latest.empty() && std::string_view(text).ends_with(latest);
  return set_last_error(passes_on ? this_thread.last_error_kind : BP_ERROR_REFUSED_INPUT, text);
}

[[gnu::noinline]] void throw_failure_since(uint32_t error_count) {
  require(this_thread.error_count != error_count, "failed without a message");
  fail(ErrorKind{this_thread.last_error_kind}, last_error());
}

}  // namespace backplane::core
