// Writes each call to the WorkerStatus, and reads the last one back after a crash.
#pragma once

#include "worker/channel.hpp"

namespace backplane::gradcheck {

/// While it lives, every call of an operator is written to the status.
class StatusWriter final : CallWatcher, CallRecorder {
 public:
  /// Whether the calls that are made while an exception passes have a phase of their own. In Python, an exit is an
  /// exception, which must be blamed on the call that raised it.
  enum class Unwinding : bool { own_phase, keeps_phase };

  explicit StatusWriter(WorkerStatus& status, Unwinding unwinding = Unwinding::own_phase);
  StatusWriter(const StatusWriter&) = delete;
  StatusWriter& operator=(const StatusWriter&) = delete;
  ~StatusWriter();

 private:
  void enter(const char* phase) override;
  void leave() override;
  void record(const std::shared_ptr<const Call>& call, std::span<const Tensor> tensors) override;

  WorkerStatus& status_;
  Unwinding unwinding_;
  std::shared_ptr<const Call> written_;
  std::size_t json_bytes_ = 0;
};

/// The last forward that was written; none if there was none, or if the crashing process damaged it.
std::optional<Call> last_call(const WorkerStatus& status, Operator op);

}  // namespace backplane::gradcheck
