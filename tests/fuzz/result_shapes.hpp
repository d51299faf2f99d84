#pragma once

#include <backplane/operator.hpp>

namespace backplane::fuzz {

/// The shape that an accepted call must give, for the operators that share a rule: elementwise ones, and reductions.
std::optional<Shape> shape_by_rule(const Operator& op, const std::vector<bp_value>& args);

}  // namespace backplane::fuzz
