// Widens one valid call into a domain, by trying which values and sizes the forward takes.
#pragma once

#include "calls/domain.hpp"

namespace backplane::gradcheck {

/// `domain` is `hinted` with the example's shapes and settings filled in. What the hints leave open is inferred, and
/// noted in it. `around_example` gets those constraints on values that the example keeps. This runs the operator.
void infer_from_example(Domain& domain, const Domain& hinted, const Call& example, const FromExample& wanted,
                        std::optional<Domain>& around_example);

}  // namespace backplane::gradcheck
