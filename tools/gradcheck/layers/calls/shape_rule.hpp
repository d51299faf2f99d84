#pragma once

#include <backplane/operator.hpp>

namespace backplane::gradcheck {

/// If the operator has a shape rule, it must give the types of the results that the forward returned for `arguments`.
/// Otherwise the operator has broken its contract.
void require_shape_rule_holds(Operator op, std::span<const bp_value> arguments, const std::vector<Tensor>& results);

}  // namespace backplane::gradcheck
