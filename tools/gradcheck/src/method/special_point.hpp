// Judging a gradient at a zero, a tie or a kink, where it may be wrong although it is right all around.
#pragma once

#include "method/entry.hpp"

namespace backplane::gradcheck {

/// Throws if a row of `jacobians` is wrong at this very point. Returns the number of outputs that have a kink.
/// Rows whose function jumps are left alone, and kinks are judged only if `judge_kinks`.
int64_t judge_special_point(Probe& probe, const Jacobians& jacobians, bool judge_kinks, Generator& random);

}  // namespace backplane::gradcheck
