// Lets other headers take scalar functions without including this library, which the caller then has done.
#pragma once

namespace backplane::ad::detail {

/// If the compiler finds this incomplete, include <backplane/ad.hpp>.
template <class Function>
struct ScalarFunction;

}  // namespace backplane::ad::detail
