// What to tell the author of an operator whose forward accepts no input, or none of one dtype.
#pragma once

#include "calls/domain.hpp"
#include "probe/probe.hpp"

namespace backplane::gradcheck {

/// `first_skip` is why the first call was dropped, and `where` is a phrase such as " for one of its hints", or empty.
std::string advice_without_input(Operator op, const Domain& domain, const std::optional<SkipReason>& first_skip,
                                 std::string_view where = "");

/// For an operator that accepts calls in another of its dtypes, but none in this one.
std::string advice_without_dtype(DType dtype, const std::optional<SkipReason>& first_skip);

}  // namespace backplane::gradcheck
