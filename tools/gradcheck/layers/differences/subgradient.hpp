// At a kink, a right gradient is a mixture of the gradients around it.
#pragma once

#include "differences/entry.hpp"

namespace backplane::gradcheck {

/// Throws a Fault unless one whole row of the backward lies in the convex hull of its rows close by.
void require_subgradient(Probe& probe, const Jacobians& jacobians, std::size_t row, Generator& random);

}  // namespace backplane::gradcheck
