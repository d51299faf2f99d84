// What the reports have in common.
#pragma once

#include "cases/json.hpp"

namespace backplane::gradcheck {

/// Without control characters other than new lines, so that a plugin's text cannot steer a terminal or break XML.
std::string printable(std::string_view text);
/// The same, as the text of an XML or HTML element or attribute.
std::string escaped(std::string_view text);

/// Such as "float64  gradient of x".
std::string finding_title(const Json& finding);
/// Its details, its message and the command to repeat it, as lines.
std::string finding_body(const Json& finding);
/// Such as "212 cases, to 1e-07, second order".
std::string record_summary(const Json& record);
/// Such as "140 passed, 1 failed, 5 skipped".
std::string totals_text(const std::vector<Json>& records);
int64_t count_verdict(const std::vector<Json>& records, const char* verdict);

}  // namespace backplane::gradcheck
