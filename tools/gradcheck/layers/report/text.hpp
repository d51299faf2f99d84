// What the reports have in common.
#pragma once

#include "report/result.hpp"

namespace backplane::gradcheck {

/// Without control characters other than new lines, so that a plugin's text cannot steer a terminal or break XML.
std::string printable(std::string_view text);
/// The same, as the text of an XML or HTML element or attribute.
std::string escaped(std::string_view text);

/// Such as "float64  gradient of x".
std::string finding_title(const OperatorFinding& finding);
/// Its details, its message and the command to repeat it, as lines.
std::string finding_body(const OperatorFinding& finding);
/// Such as "212 cases, to 1e-07, second order".
std::string result_summary(const OperatorResult& result);
/// Such as "140 passed, 1 failed, 5 skipped".
std::string totals_text(const std::vector<OperatorResult>& results);
int64_t count_verdict(const std::vector<OperatorResult>& results, Verdict verdict);

}  // namespace backplane::gradcheck
