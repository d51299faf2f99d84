// Tells an error that does no harm from one that does.
//
// softplus with the slope 1 - exp(-y) gives 0 at x = -92, where 1e-40 is due. That is wrong in every digit, but any sum
// with a slope of ordinary size would round it away. Both floors below are relative to the input's own slopes, so a
// gradient that is small everywhere is still judged.
#pragma once

#include "differences/entry.hpp"

namespace backplane::gradcheck {

/// Why a suspect entry does no harm; none if it does. `row` is the backward's whole row for `output`.
std::optional<std::string> reason_if_negligible(Probe& probe, const Vector& row, std::size_t output,
                                                std::size_t coordinate, const Comparison& comparison);

/// The rounding of one input's gradient at ordinary values. In a tail, where a small slope is the difference of terms
/// of that size, two ways of computing it may differ by as much. It is 0 if the probe's own point is ordinary.
double rounding_at_ordinary_values(Probe& probe, const Segment& input, const Vector& upstream);

}  // namespace backplane::gradcheck
