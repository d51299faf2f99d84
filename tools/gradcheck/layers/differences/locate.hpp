// For a Jacobian too large to compare whole: checks a few directional derivatives, and bisects to the entry at fault.
#pragma once

#include "differences/entry.hpp"

namespace backplane::gradcheck {

struct Position {
  std::size_t output;
  std::size_t coordinate;
};

/// The entries of one input's Jacobian to compare: any that the bisection finds, and one of the largest.
std::vector<Position> entries_to_compare(Probe& probe, const Segment& input, Generator& random);

/// Random signs, and magnitudes near 1, so that every output counts.
Vector random_upstream(const Probe& probe, Generator& random);

}  // namespace backplane::gradcheck
