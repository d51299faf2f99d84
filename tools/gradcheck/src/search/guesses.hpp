// Other values for the arguments that no hint names, since a backward that forgets one is right at a neutral default.
#pragma once

#include "search/plan.hpp"

namespace backplane::gradcheck {

struct Guesses {
  /// Copies of the plans in which one such argument, or all of them, take values that the forward accepts.
  std::vector<Plan> plans;
  /// What was tried, and what could not be varied.
  std::vector<std::string> notes;
};

/// `plans` are what inference made of `hinted`. This runs the operator.
Guesses guess_settings(Operator op, const std::vector<Plan>& hinted, const std::vector<Plan>& plans, DType dtype);

/// For a failing call of the search: a note on the guessed values in it, if it has any.
std::optional<std::string> note_on_guesses(const Call& call, const std::vector<Plan>& hinted);

}  // namespace backplane::gradcheck
