// From what a hint says of whole tensors to how far, and with which others, each element may be stepped.
#pragma once

#include "calls/call.hpp"

namespace backplane::gradcheck {

/// Narrows the ranges of a problem's inputs and ties their elements, so that every step keeps the constraints.
void confine_steps(Problem& problem, const std::map<std::string, Constraint>& constraints);

/// Whether a call's values keep its constraints, as far as those can be tested.
bool keeps_constraints(const Call& call);

/// Calls visit(i, j) for each pair of flat positions in two tensors that meet when they are broadcast together.
void for_each_broadcast_pair(Dims a, Dims b, const std::function<void(std::size_t, std::size_t)>& visit);

}  // namespace backplane::gradcheck
