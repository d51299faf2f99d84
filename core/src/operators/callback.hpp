// Running an operator's code without trusting it to keep the rules of abi.h.
#pragma once

#include <backplane/api.hpp>
#include <span>

#include "errors.hpp"
#include "floating_point_mode.hpp"
#include "operators/implementation.hpp"
#include "small_vector.hpp"
#include "tensor/tensor.hpp"

namespace backplane::core {

/// Opens the message of a fault in an operator. gradcheck tells it from a refusal of the arguments by these words.
inline constexpr auto broken_contract = "breaks its contract: ";

/// An exception is the callback's failure, and so is a change of the floating-point mode, which is undone.
template <class Callback>
bp_status run_contained(const Implementation& op, Callback callback) noexcept {
  const bool watched = op.may_change_arithmetic;
  const FloatingPointMode mode = watched ? FloatingPointMode::current() : FloatingPointMode();
  bp_status status = BP_FAILED;
  detail::guarded([&] { status = callback(); });
  if (!watched || !mode.impose()) [[likely]]
    return status;
  return detail::guarded(
      [] { fail(broken_contract, "it leaves the floating-point mode changed (rounding, traps or flush-to-zero)"); });
}

/// Runs a forward or a backward, which stores a handle for each of `results`. `noun` says what those are.
template <class Callback>
void run_for_results(const Implementation& op, std::span<TensorRef> results, const char* noun, Callback callback) {
  // A few results too many land in these, and not in the caller's stack.
  constexpr std::size_t spare = 3;
  const std::size_t count = results.size();
  SmallVector<bp_tensor*> storage;
  bp_tensor** places = storage.resize_for_overwrite(count + spare);
  std::fill_n(places, count + spare, nullptr);

  std::size_t stored = count;
  run_callback([&] {
    const bp_status status = run_contained(op, [&] { return callback(places); });
    for (std::size_t i = 0; i < count; ++i) results[i] = adopt(impl(places[i]));
    for (std::size_t i = 0; i < spare; ++i) {
      if (places[count + i] == nullptr) [[likely]]
        continue;
      adopt(impl(places[count + i])).reset();
      stored = count + i + 1;
    }
    return status;
  });
  require(stored == count, broken_contract, "it stores ", noun, ' ', stored - 1, ", but has places for only ", count);
}

}  // namespace backplane::core
