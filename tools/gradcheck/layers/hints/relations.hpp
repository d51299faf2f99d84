// Validates the keys by which one tensor's hint names others: `above` and `csr`.
#pragma once

#include "calls/domain.hpp"

namespace backplane::gradcheck {

/// Also gives the index tensors of a CSR matrix their hints. Throws a HintError.
void resolve_relations(Operator op, Domain& domain);

}  // namespace backplane::gradcheck
