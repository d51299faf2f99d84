// The values of one input on which a function is finite, while the other inputs stay as in its example.
#pragma once

#include "search/example_trials.hpp"

namespace backplane::gradcheck {

/// The widest of some usual ranges and kinds that holds the example's tensor; none if the forward fails in them all.
std::optional<TensorHint> infer_values(const ExampleTrials& trials, std::size_t tensor);

}  // namespace backplane::gradcheck
