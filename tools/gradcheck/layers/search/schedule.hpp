// Which cases an operator gets. That depends on the effort and the seed alone, never on time.
#pragma once

#include "calls/draw.hpp"

namespace backplane::gradcheck {

enum class Effort { quick, normal, deep };

struct ScheduledCase {
  CaseSpec spec;
  bool guards = false;
  bool second_order = false;
  /// Compares a float32 case with the same one in float64.
  bool against_float64 = false;
};

/// Orders the cases from the most ordinary to the most unusual, so that a fault is first seen in the simplest case that
/// has it. The domains with guessed settings come last, and get only a few cases each.
std::vector<ScheduledCase> schedule(const std::vector<Domain>& domains, const std::vector<Domain>& guessed,
                                    DTypes dtypes, Effort effort, Generator& random);

/// Scales from 1e-6 to 1000, closely around 0 and ±1, mixed, and at the ends of the range.
std::span<const ValueSpec> usual_scales();

}  // namespace backplane::gradcheck
