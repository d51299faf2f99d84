// Checks a gradient at a zero, a tie or a kink, where it may be wrong although it is right all around.
#pragma once

#include "differences/entry.hpp"

namespace backplane::gradcheck {

/// Throws a Fault if a row of `jacobians` is wrong at exactly this point. Returns the number of outputs that have a
/// kink. Outputs that jump are not checked, and subgradients are checked only if `check_kinks`. Inputs whose
/// gradients are wrong around the point too have been reported, and are left out.
int64_t check_special_point(Probe& probe, const Jacobians& jacobians, bool check_kinks,
                            const std::function<bool(const Segment&)>& is_wrong_around, Generator& random);

}  // namespace backplane::gradcheck
