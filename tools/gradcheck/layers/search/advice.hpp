// What to tell the author of an operator that could not be checked well enough for a verdict.
#pragma once

#include "calls/domain.hpp"
#include "probe/probe.hpp"

namespace backplane::gradcheck {

/// `first_skip` is why the first call was dropped, and `where` is a phrase such as " for one of its hints", or empty.
std::string advice_without_input(Operator op, const Domain& domain, const std::optional<SkipReason>& first_skip,
                                 bool has_hints, std::string_view where = "");

/// For an operator that accepts calls in another of its dtypes, but none in this one.
std::string advice_without_dtype(DType dtype, const std::optional<SkipReason>& first_skip);

/// `gap` says what is missing. The forward has refused cases for their values, or else for their sizes.
std::string advice_on_thin_coverage(const std::string& gap, const std::optional<SkipReason>& first_skip, bool by_value);

std::string advice_on_randomness(bool has_own_stream);

}  // namespace backplane::gradcheck
