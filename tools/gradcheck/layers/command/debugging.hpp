// Repeats failing calls where a debugger can stop at them.
#pragma once

#include "calls/domain.hpp"
#include "report/result.hpp"

/// Does nothing. It is called just before each repeat, as a place for a breakpoint.
extern "C" [[gnu::visibility("default")]] void gradcheck_break();

namespace backplane::gradcheck {

/// For a wrong first derivative that is one forward and one backward. Any other fault needs all the checks at its case.
void repeat_failing_calls(Operator op, const std::vector<Domain>& hinted, const OperatorResult& result, uint64_t seed);

}  // namespace backplane::gradcheck
