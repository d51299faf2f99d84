#pragma once

#include "explain/patterns.hpp"

namespace backplane::gradcheck {

/// Tests whether the gradient of an element is wrong exactly where its value is beyond some bound or between two, and
/// finds those. `ordinary` has Jacobians at values near 1, and `scaled` at all other scales. `finding` was found in
/// `problem`.
std::optional<Pattern> region_pattern(const std::vector<JacobianPair>& ordinary,
                                      const std::vector<JacobianPair>& scaled, const Problem& problem,
                                      const Fault& finding);

}  // namespace backplane::gradcheck
