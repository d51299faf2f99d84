// For a Jacobian too large to compare whole: checks a few directional derivatives, and bisects to the entry at fault.
#pragma once

#include "differences/entry.hpp"

namespace backplane::gradcheck {

struct Position {
  std::size_t output;
  std::size_t coordinate;
};

struct Screening {
  /// The entries to compare: any that the bisection finds, and one of the largest.
  std::vector<Position> positions;
  /// The outputs whose slope along no direction could be measured.
  int64_t unjudged_outputs = 0;
};

/// For one input's part of the Jacobian.
Screening screen_input(Probe& probe, const Segment& input, Generator& random);

/// An entry of that part which the backward gives as NaN or infinite, if there is one.
std::optional<Position> find_not_finite(Probe& probe, const Segment& input, Generator& random);

/// Random signs, and magnitudes near 1, so that every output counts.
Vector random_upstream(const Probe& probe, Generator& random);

}  // namespace backplane::gradcheck
