// One [[check]] table of a manifest. Only its types are tested here, and its meaning in hints/.
#pragma once

#include "calls/domain.hpp"
#include "manifest/manifest.hpp"

namespace backplane::gradcheck {

/// For one of the table's operators. Errors begin with "FILE:LINE:COLUMN: ".
std::vector<Domain> read_check(Operator op, const internal::CheckEntry& check);

}  // namespace backplane::gradcheck
