// The forward-backward algorithm of lattice.hpp made of operators, so that it can be differentiated.
#pragma once

#include "sequence/ctc/problem.hpp"

namespace backplane::kernels {

/// The share of its sequence's paths that passes through each element of log_probs [steps, batch, classes]. It is 0
/// throughout a sequence that has no path.
Tensor recorded_path_shares(const CtcProblem& problem, const Tensor& log_probs);

}  // namespace backplane::kernels
