// Whether names, examples and generators fit an operator's signature. What does not is an Error.
#pragma once

#include <backplane/gradcheck/hints.hpp>

#include "calls/call.hpp"

namespace backplane::gradcheck {

/// The error suggests the nearest name.
std::size_t parameter_position(Operator op, std::string_view name);

/// Its tensors are copies, which need no gradients.
Call call_from_example(Operator op, const Example& example);

void require_generator_for(Operator op, Operator generator);

}  // namespace backplane::gradcheck
