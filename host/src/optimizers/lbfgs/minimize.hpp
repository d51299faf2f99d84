#pragma once

#include <backplane/lbfgs.hpp>

#include "optimizers/lbfgs/objective.hpp"

namespace backplane::host::fitting {

/// L-BFGS from `best.point`. It keeps `best` up to date, so that the caller can restore it after an exception.
LbfgsReport minimize(Objective& objective, Iterate& best, const LbfgsOptions& options);

}  // namespace backplane::host::fitting
