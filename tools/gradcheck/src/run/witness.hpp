// A worker's side of the Witness.
#pragma once

#include "run/channel.hpp"

namespace backplane::gradcheck {

/// While it lives, every call of an operator is written to the witness.
class WitnessWriter final : CallWatcher, CallRecorder {
 public:
  explicit WitnessWriter(Witness& witness);
  WitnessWriter(const WitnessWriter&) = delete;
  WitnessWriter& operator=(const WitnessWriter&) = delete;
  ~WitnessWriter();

 private:
  void enter(const char* phase) override;
  void leave() override;
  void record(const std::shared_ptr<const Call>& call, std::span<const Tensor> tensors) override;

  Witness& witness_;
  std::shared_ptr<const Call> written_;
  std::size_t json_bytes_ = 0;
};

/// The latest forward that a witness saw; none if there was none, or the dying process damaged the record.
std::optional<Call> witnessed_call(const Witness& witness, Operator op);

}  // namespace backplane::gradcheck
