// From a hint to the domains that a search draws from. Manifests and the library both come this way.
#pragma once

#include <backplane/gradcheck/hints.hpp>

#include "calls/domain.hpp"
#include "hints/hint_error.hpp"

namespace backplane::gradcheck {

/// All that the hint says but its examples. What it leaves out is not inferred here. These functions throw HintError.
Domain domain_from(Operator op, const Hint& hint);

/// One domain around each example, and `domain_from` unless there are examples and some tensor has no shape.
std::vector<Domain> domains_from(Operator op, const Hint& hint);

/// The cases around one call. None if its values break the constraints of `domain`.
std::optional<Domain> domain_around(Call example, Domain domain);

void require_valid(const Conventions& conventions);

}  // namespace backplane::gradcheck
