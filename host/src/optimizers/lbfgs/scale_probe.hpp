#pragma once

#include "optimizers/lbfgs/objective.hpp"

namespace backplane::host::fitting {

struct ProbedScales {
  /// For each variable, the length of a step over the change that it made in its slope.
  Vector diagonal;
  /// The lowest point that was seen.
  Iterate lowest;
  /// Whether some variable needed a far longer step than the given diagonal said.
  bool found_longer_scale = false;
};

/// Tells a minimum from a stall, in which some variables have only had steps that are far too short for them.
///
/// At a minimum every slope is nearly zero, so a tiny step changes it by a good part of itself. This moves each
/// variable downhill, and lengthens the steps of those whose slopes have not responded until they do. That takes a few
/// evaluations however many variables there are, and does not depend on their units. `diagonal` may be empty.
ProbedScales probe_scales(Objective& objective, const Iterate& from, const Vector& diagonal);

}  // namespace backplane::host::fitting
