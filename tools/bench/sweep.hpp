#pragma once

#include "families.hpp"

namespace backplane::bench {

/// Prints each variant's rate against the median of its neighbours', and returns whether all reach half of that.
bool sweep(const Family& family);

}  // namespace backplane::bench
