// Other values for the arguments that no hint names. A backward that ignores an argument is often right at its default.
#pragma once

#include "calls/domain.hpp"

namespace backplane::gradcheck {

struct Guesses {
  /// Copies of the domains in which one such argument, or all of them, take other values that the forward accepts.
  std::vector<Domain> domains;
  /// What was tried, and what could not be varied.
  std::vector<std::string> notes;
};

/// `domains` are the result of inference on `hinted`. This runs the operator.
Guesses guess_settings(Operator op, const std::vector<Domain>& hinted, const std::vector<Domain>& domains, DType dtype);

/// For a failing call of the search: a note on the guessed values in it, if it has any.
std::optional<std::string> note_on_guesses(const Call& call, const std::vector<Domain>& hinted);

}  // namespace backplane::gradcheck
