// Which cases an operator gets. That depends on the effort and the seed alone, never on time.
#pragma once

#include "search/sample.hpp"

namespace backplane::gradcheck {

enum class Effort { quick, normal, deep };

struct Errand {
  Recipe recipe;
  bool guards = false;
  bool second_order = false;
  /// Holds a float32 case against float64.
  bool against_float64 = false;
};

/// From the plainest cases to the oddest, so that a fault is first seen in the plainest case that has it. The plans
/// with guessed settings come last, and get only a few cases each.
std::vector<Errand> schedule(const std::vector<Plan>& plans, const std::vector<Plan>& guessed, DTypes dtypes,
                             Effort effort, Generator& random);

/// Scales from 1e-6 to 1000, closely around 0 and ±1, mixed, and at the ends of the range.
std::span<const ValueRecipe> usual_scales();

}  // namespace backplane::gradcheck
