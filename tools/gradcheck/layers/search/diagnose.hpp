#pragma once

#include "calls/draw.hpp"

namespace backplane::gradcheck {

/// Checks a case, and returns its fault if it has one.
using CheckCase = std::function<std::optional<Fault>(const DrawnCase&)>;

/// Shrinks a failing case, and draws further cases to find out when and how the operator is wrong. `drawn` and
/// `finding` are replaced by the shrunk ones.
void diagnose(DrawnCase& drawn, Fault& finding, const CheckCase& check, uint64_t seed);

}  // namespace backplane::gradcheck
