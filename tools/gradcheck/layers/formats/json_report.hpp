// The reports that programs read.
#pragma once

#include "report/baseline.hpp"

namespace backplane::gradcheck {

std::string json_report(const std::vector<OperatorResult>& results, uint64_t seed);
/// What a JSON report of any release holds of findings and verdicts. `file` is only named in errors.
Baseline baseline_from_report(const std::string& file, std::string_view text);
/// A case file with one line for each finding.
std::string failures_as_cases(const std::vector<OperatorResult>& results);

}  // namespace backplane::gradcheck
