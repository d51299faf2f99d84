// Each thread's stack of interceptors. extensions/interception.h describes them.
#pragma once

#include <backplane/extensions/interception.h>

#include <span>

#include "operators/frame.hpp"

namespace backplane::core {

/// Hands a bound call to this thread's innermost interceptor.
void call_interceptor(const Implementation& op, std::span<const bp_value> args, Handles& outputs);
/// These tell all of this thread's interceptors, the innermost first.
void announce_pass(const bp_backward_request& request);
void announce_hook(TensorImpl& tensor);

extern const bp_interception_extension interception_extension;

}  // namespace backplane::core
