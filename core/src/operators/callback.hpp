// Running an operator's code without relying on it to keep the rules of abi.h.
#pragma once

#include <span>

#include "errors.hpp"
#include "operators/implementation.hpp"
#include "tensor/tensor.hpp"

namespace backplane::core {

/// BP_OPTION_CHECK_ALL_CALLS.
inline constinit std::atomic<bool> checks_all_calls = false;

/// As `require`, for a rule that an operator must keep.
template <class... Parts>
[[gnu::always_inline]] inline void require_contract(bool is_kept, const Parts&... parts) {
  require(is_kept, ErrorKind::broken_contract, "breaks its contract: ", parts...);
}

/// An exception, a few results too many and a changed floating-point mode become an Error, and do no other harm.
void run_with_contract_checks(bp_forward_fn callback, void* user, const bp_call& call, std::span<TensorRef> results,
                              const char* noun);

inline bool has_contract_checks(const Implementation& op) {
  return !op.has(BP_OPERATOR_NO_CONTRACT_CHECKS) || checks_all_calls.load(std::memory_order_relaxed);
}

/// Runs a forward or a backward of `op`, which stores a handle for each of `results`. `noun` says what those are.
inline void run_for_results(const Implementation& op, bool is_checked, bp_forward_fn callback, const bp_call& call,
                            std::span<TensorRef> results, const char* noun) {
  if (is_checked) return run_with_contract_checks(callback, op.def.user, call, results, noun);
  run_callback([&] { return callback(op.def.user, &call, as_handles(results.data())); });
}

}  // namespace backplane::core
