#pragma once

#include <span>

#include "operators/frame.hpp"

namespace backplane::core {

/// Checks the arguments, runs the forward and records a node if one is needed. Errors name the operator.
void call_operator(const Implementation& op, std::span<const bp_value> args, Handles& outputs);

}  // namespace backplane::core
