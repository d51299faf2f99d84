// Which dims of an example can vary, and which must vary together.
//
// Dims of one size form a group: for x of [3, 5] and w of [5], the groups are {x0} and {x1, w0}. A group gets a name if
// the forward takes other sizes for it while the rest stay as they are, which here gives "m n" and "n". Failing that,
// it is tried in multiples ("2*n"), and together with another group ("n+1" beside "n").
#pragma once

#include "search/example_trials.hpp"

namespace backplane::gradcheck {

/// Sets the shapes of `domain` that `hinted` leaves open, and limits its sizes to what can be afforded. Returns the
/// tensors whose shapes now have a name in them.
std::vector<std::size_t> infer_sizes(Domain& domain, const Domain& hinted, const ExampleTrials& trials,
                                     const FromExample& wanted);

}  // namespace backplane::gradcheck
