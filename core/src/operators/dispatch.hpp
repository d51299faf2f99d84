#pragma once

#include <span>

#include "operators/frame.hpp"

namespace backplane::core {

/// Checks the arguments, runs the forward and records a node if one is needed. Errors name the operator.
void call_operator(const Implementation& op, std::span<const bp_value> args, Handles& outputs);
/// The same, for a caller that knows the number of results. They are written only if the call succeeds.
void call_operator(const Implementation& op, std::span<const bp_value> args, std::span<bp_tensor*> results);

}  // namespace backplane::core
