#pragma once

#include <backplane/abi.h>

namespace backplane::core {

/// A whole backward pass; abi.h describes the request.
void run_backward(const bp_backward_request& request);

}  // namespace backplane::core
