// Holds a function's values against those of its reference in float64.
#pragma once

#include "probe/probe.hpp"

namespace backplane::gradcheck {

/// None if they agree as far as the function's format allows, or if the reference has no finite value here.
std::optional<Fault> compare_with_reference(Probe& probe, Generator& random);

}  // namespace backplane::gradcheck
