#pragma once

#include "calls/draw.hpp"

namespace backplane::gradcheck {

/// Checks a case, and returns its faults.
using CheckCase = std::function<std::vector<Fault>(const DrawnCase&)>;

/// Shrinks a failing case, and draws further cases to find out when and how the operator is wrong. `drawn` and
/// `finding` are replaced by the shrunk ones. The number of checks is bounded. `seed` is the
/// one that the case was checked with.
void diagnose(DrawnCase& drawn, Fault& finding, const CheckCase& check, uint64_t seed);

}  // namespace backplane::gradcheck
