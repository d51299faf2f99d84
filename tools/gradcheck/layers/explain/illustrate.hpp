// Shows a fault: its inputs, and the two Jacobians around the entry at fault.
#pragma once

#include "probe/probe.hpp"

namespace backplane::gradcheck {

/// Adds to a finding the lines that show its inputs and values, and for an entry the evidence around it.
/// `settings` is the text of any further arguments. `seed` is the one that the problem was checked with.
void illustrate(Fault& finding, const Problem& problem, const std::string& settings, uint64_t seed);

/// The segment for a position among a problem's inputs or outputs.
const Segment& segment_for(const std::vector<Segment>& segments, std::size_t position);

}  // namespace backplane::gradcheck
