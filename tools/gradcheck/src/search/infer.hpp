// Works out by trial what the hints leave open: shapes that the forward accepts, and values at which it is finite.
#pragma once

#include "search/plan.hpp"

namespace backplane::gradcheck {

struct Inference {
  /// Every tensor in these has a shape. None, if no valid input was found.
  std::vector<Plan> plans;
  /// What was assumed, or why nothing was found and the hint to write.
  std::vector<std::string> notes;
};

Inference complete_plan(Operator op, Plan plan, DType dtype);

}  // namespace backplane::gradcheck
