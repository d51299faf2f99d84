// What surrounds each check of the library.
#pragma once

#include "probe/contract_checks.hpp"
#include "probe/guarded_memory.hpp"
#include "report/result.hpp"

namespace backplane::gradcheck {

/// `hinted` comes first wherever it says anything.
FunctionTraits traits_from(const Options& options, FunctionTraits hinted = {});

/// Sets the process up for one check as far as the options allow, and restores it.
class CheckScope {
 public:
  /// `before_forward` may be empty.
  explicit CheckScope(const Options& options, std::function<void()> before_forward = {});

  /// Runs `work`, which fills in `result`. If it is stopped or runs out of memory, the verdict is undecided, unless a
  /// fault had been found by then.
  void run(OperatorResult& result, const std::function<void()>& work);

 private:
  /// An exception from a callback would be taken for the function's, so it is kept for later.
  bool must_stop();

  const Options& options_;
  std::function<void()> before_forward_;
  AllCallsChecked checked_;
  std::optional<GuardedMemory> guarded_;
  std::optional<RestoredRandomStream> random_stream_;
  bool is_stopped_ = false;
  std::exception_ptr callback_error_;
};

}  // namespace backplane::gradcheck
