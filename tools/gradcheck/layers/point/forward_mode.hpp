// Holds forward mode against the backward, which finite differences have just been held against.
//
// For an upstream gradient u and a tangent v, both give u . J v, at the cost of one call each. Where the two differ,
// bisection finds one entry of J, and finite differences say which of them is right.
#pragma once

#include "point/known_faults.hpp"

namespace backplane::gradcheck {

/// Throws a Fault. The function must be smooth at the point: at a kink the two modes may choose different subgradients.
void check_forward_mode(Probe& probe, const KnownFaults& known, Generator& random);

}  // namespace backplane::gradcheck
