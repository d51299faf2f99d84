// For a Jacobian too large to compare whole: screens it along a few directions, and bisects to the entry at fault.
#pragma once

#include "method/entry.hpp"

namespace backplane::gradcheck {

struct Position {
  std::size_t output;
  std::size_t coordinate;
};

/// Entries of one input's Jacobian that deserve a close look: any that the screens point to, and a large one.
std::vector<Position> entries_to_judge(Probe& probe, const Segment& input, Generator& random);

/// Signed, and far from 0.
Vector random_upstream(const Probe& probe, Generator& random);

}  // namespace backplane::gradcheck
