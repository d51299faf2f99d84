#pragma once

#include <backplane/abi.h>

#include <stdexcept>
#include <string>

namespace backplane {

/// Why something failed; abi.h describes each kind. Decide by this, since the words of messages may change.
enum class ErrorKind : bp_error_kind {
  refused_input = BP_ERROR_REFUSED_INPUT,
  broken_contract = BP_ERROR_BROKEN_CONTRACT,
  first_order_only = BP_ERROR_FIRST_ORDER_ONLY,
  stale_saved_tensor = BP_ERROR_STALE_SAVED_TENSOR,
  out_of_memory = BP_ERROR_OUT_OF_MEMORY,
  interrupted = BP_ERROR_INTERRUPTED
};

/// The one exception type. Its message says where, what was expected and what came.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  Error(ErrorKind kind, const std::string& text) : std::runtime_error(text), kind_(kind) {}

  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_ = ErrorKind::refused_input;
};

}  // namespace backplane
