// Running an operator's code without relying on it to keep the rules of abi.h.
#pragma once

#include <span>

#include "errors.hpp"
#include "operators/implementation.hpp"
#include "tensor/tensor.hpp"

namespace backplane::core {

/// Opens the message of a fault in an operator. gradcheck tells it from a refusal of the arguments by these words.
inline constexpr auto broken_contract = "breaks its contract: ";

/// An exception, a few results too many and a changed floating-point mode become an Error, and do no other harm.
void run_watched(bp_forward_fn callback, void* user, const bp_call& call, std::span<TensorRef> results,
                 const char* noun);

/// Runs a forward or a backward of `op`, which stores a handle for each of `results`. `noun` says what those are.
inline void run_for_results(const Implementation& op, bp_forward_fn callback, const bp_call& call,
                            std::span<TensorRef> results, const char* noun) {
  if (op.is_watched) return run_watched(callback, op.def.user, call, results, noun);
  run_callback([&] { return callback(op.def.user, &call, as_handles(results.data())); });
}

}  // namespace backplane::core
