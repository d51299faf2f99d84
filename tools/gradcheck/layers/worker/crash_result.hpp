#pragma once

#include "report/result.hpp"
#include "search/search.hpp"

namespace backplane::gradcheck {

/// The result of a check that died in the call `fatal`, after `progress`. `shown` is that call or a smaller one.
OperatorResult crash_result(Fault fault, const std::optional<Call>& fatal, const std::optional<Call>& shown,
                            const Progress& progress);

}  // namespace backplane::gradcheck
