// Works out by trial what the hints leave open: shapes that the forward accepts, and values at which it is finite.
#pragma once

#include "calls/domain.hpp"
#include "probe/probe.hpp"

namespace backplane::gradcheck {

struct Inference {
  /// Every tensor in these has a shape. None, if no valid input was found.
  std::vector<Domain> domains;
  /// What was assumed.
  std::vector<std::string> notes;
  /// Why the first call that could not be checked was skipped.
  std::optional<SkipReason> first_skip_reason;
};

Inference complete_domain(Operator op, Domain domain, DType dtype);

}  // namespace backplane::gradcheck
