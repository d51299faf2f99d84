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
/// The lines that say how to repeat it, if there is a command.
std::string finding_commands(const OperatorFinding& finding);
/// Its details, its message, those commands and what to look for, as lines.
std::string finding_body(const OperatorFinding& finding);
/// Such as "3 dropped, 0 unjudged, largest size 1100".
std::string coverage_text(const OperatorResult& result);
/// Such as "212 cases, to 1e-07, second order", and the coverage.
std::string result_summary(const OperatorResult& result);
/// Such as "140 passed, 1 failed, 5 skipped".
std::string totals_text(const std::vector<OperatorResult>& results);
/// Those that the baseline knows are not counted.
int64_t count_verdict(const std::vector<OperatorResult>& results, Verdict verdict);
/// Such as "1 case" or "2 cases".
std::string counted(int64_t count, std::string_view noun);
/// Each line, printable and after two spaces.
std::string indented(const std::string& text);

}  // namespace backplane::gradcheck
