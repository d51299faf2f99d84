// A finding's evidence as inline SVG.
#pragma once

#include "probe/problem.hpp"

namespace backplane::gradcheck {

/// The backward's Jacobian, the numeric one and their difference.
std::string heat_maps(const Evidence& evidence);
/// How far the central difference is from each of the two values, against the step.
std::string step_chart(const Evidence& evidence, const Entry& entry);

}  // namespace backplane::gradcheck
