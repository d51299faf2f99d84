// Results that carry their failing calls as saved cases.
#pragma once

#include "report/result.hpp"
#include "search/search.hpp"

namespace backplane::gradcheck {

/// A finding that can be replayed from `call`.
OperatorFinding finding_at(Fault fault, const Call& call);

OperatorResult to_operator_result(const SearchResult& searched);

}  // namespace backplane::gradcheck
