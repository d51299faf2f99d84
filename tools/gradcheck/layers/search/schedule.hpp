// Which cases an operator gets. That depends on the effort and the seed alone, never on time.
#pragma once

#include "calls/draw.hpp"

namespace backplane::gradcheck {

struct ScheduledCase {
  CaseSpec spec;
  bool guards = false;
  bool second_order = false;
  /// Compares a float32 case with the same one in float64.
  bool against_float64 = false;
  /// No pass is earned without it, so the budget of an effort does not leave it out.
  bool is_essential = false;
  /// Cases run in this order: each kind of case is spread evenly from 0 to 1, its most telling ones first.
  double position = 0;
};

/// The ordinary cases come first, so that a fault is first seen in the simplest case that has it. After them the kinds
/// of case take turns, so that a budget that ends early has tried some of each. The domains with guessed settings get
/// only a few cases each.
std::vector<ScheduledCase> schedule(const std::vector<Domain>& domains, const std::vector<Domain>& guessed,
                                    DTypes dtypes, Effort effort, Generator& random);

/// Scales from 1e-6 to 1000, closely around 0 and ±1, mixed, and at the ends of the range.
std::span<const ValueSpec> usual_scales();
/// Far closer to 0 and to the ends.
std::span<const ValueSpec> extreme_scales();

}  // namespace backplane::gradcheck
