// Anomaly mode: finding the operator that first makes a NaN.
#pragma once

#include "graph/node.hpp"

namespace backplane::core {

/// How many threads have it on.
extern uint32_t anomaly_threads;

void set_detect_anomalies(bool on) noexcept;
void set_call_site(const char* file, uint32_t line) noexcept;

/// An operator may make NaN for its own use and mask it again, so only the host's own calls are watched.
inline bool checks_for_anomalies() { return this_thread.detects_anomalies && !this_thread.mode.in_operator; }

/// Forgets the call site when the host's outermost call ends, so that the next call is not reported at it.
class CallSiteScope {
 public:
  CallSiteScope() { ++this_thread.call_depth; }
  CallSiteScope(const CallSiteScope&) = delete;
  CallSiteScope& operator=(const CallSiteScope&) = delete;
  ~CallSiteScope() {
    if (--this_thread.call_depth == 0) this_thread.site_file = nullptr;
  }
};

/// Null tensors have none.
bool has_nan(std::span<bp_tensor* const> tensors);
void note_call_site(Node& node);

/// The end of a message about the host's current call: "; it was called at FILE:LINE", if that is known.
std::string where_called();
/// For the forward that has just run.
void check_for_new_nan(std::span<bp_tensor* const> inputs, std::span<bp_tensor* const> outputs);
/// For the gradient of one input of a node.
[[noreturn]] void fail_with_anomaly(Node& node, std::size_t input);

}  // namespace backplane::core
