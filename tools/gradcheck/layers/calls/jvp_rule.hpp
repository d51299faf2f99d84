#pragma once

#include <backplane/operator.hpp>
#include <functional>

namespace backplane::gradcheck {

/// The tangents that an operator's forward rule gives for the call that `make_call` makes of it, with zeros for none.
/// `tangents` has one for each input of that call, numbered as in Context, and an undefined one is zero.
std::vector<Tensor> tangents_from_rule(const std::function<void()>& make_call, std::vector<Tensor> tangents);

}  // namespace backplane::gradcheck
