// The reports that programs read.
#pragma once

#include "report/result.hpp"

namespace backplane::gradcheck {

std::string json_report(const std::vector<OperatorResult>& results, uint64_t seed);
/// A case file with one line for each finding.
std::string failures_as_cases(const std::vector<OperatorResult>& results);

}  // namespace backplane::gradcheck
