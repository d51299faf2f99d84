// An operator's report as JSON: what a worker answers, and what every kind of report is written from.
#pragma once

#include "cases/json.hpp"
#include "search/search.hpp"

namespace backplane::gradcheck {

/// docs/gradcheck.md lists the members.
Json record_of(std::string_view name, const OperatorReport& report);

/// Adds the record of further cases of the same operator.
void merge_records(Json& total, const Json& more);

}  // namespace backplane::gradcheck
