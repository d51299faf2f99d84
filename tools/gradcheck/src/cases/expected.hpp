#pragma once

#include "cases/json.hpp"

namespace backplane::gradcheck {

/// Whether a case says what must come out, as against leaving that to finite differences.
bool has_expected_results(const Json& json);

/// Runs such a case. A case that is malformed is an Error, and not a finding.
std::optional<Finding> check_expected_results(const Call& call, const Json& json);

}  // namespace backplane::gradcheck
