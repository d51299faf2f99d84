#pragma once

#include "explain/patterns.hpp"

namespace backplane::gradcheck {

/// Whether an element's own value decides if its gradient is wrong, and if so beyond which bound.
/// `ordinary` specimens have values of ordinary size, and `scaled` ones all others. `finding` is about `problem`.
std::optional<Pattern> region_pattern(const std::vector<Specimen>& ordinary, const std::vector<Specimen>& scaled,
                                      const Problem& problem, const Finding& finding);

}  // namespace backplane::gradcheck
