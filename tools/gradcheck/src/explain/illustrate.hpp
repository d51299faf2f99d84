#pragma once

#include "method/probe.hpp"

namespace backplane::gradcheck {

/// Adds to a finding the lines that show its inputs and values, and for an entry the evidence around it.
/// `settings` is the text of any further arguments. `seed` is the one that the problem was examined with.
void illustrate(Finding& finding, const Problem& problem, const std::string& settings, uint64_t seed);

/// The segment for a position among a problem's inputs or outputs.
const Segment& segment_for(const std::vector<Segment>& segments, std::size_t position);

/// A finding's lines for a terminal, each indented and ended.
std::string finding_text(const Finding& finding);

}  // namespace backplane::gradcheck
