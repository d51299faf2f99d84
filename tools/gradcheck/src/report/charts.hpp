// A finding's evidence as inline SVG.
#pragma once

#include "cases/json.hpp"

namespace backplane::gradcheck {

/// The backward's Jacobian, the numeric one and their difference.
std::string heat_maps(const Json& evidence);
/// How far the central difference is from each of the two values, against the step.
std::string step_chart(const Json& evidence, const Json& entry);

}  // namespace backplane::gradcheck
