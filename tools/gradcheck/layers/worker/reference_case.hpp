// Running one reference case in a worker.
#pragma once

#include "calls/domain.hpp"
#include "formats/case_file.hpp"
#include "report/result.hpp"

namespace backplane::gradcheck {

/// Compares with the expected results, or checks by finite differences if the case has none.
/// A malformed case is an Error, which begins with its place.
OperatorResult run_reference_case(Operator op, const std::vector<Domain>& hinted, const ReferenceCase& reference,
                                  uint64_t seed);

}  // namespace backplane::gradcheck
