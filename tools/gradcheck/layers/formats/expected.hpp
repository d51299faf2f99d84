#pragma once

#include "formats/case_file.hpp"

namespace backplane::gradcheck {

/// Runs a case that has expected results. A case that is malformed is an Error, and not a fault.
std::optional<Fault> check_expected_results(const Call& call, const ReferenceCase& reference);

}  // namespace backplane::gradcheck
