#pragma once

#include <array>

namespace backplane::kernels {

/// How often a function is differentiated by each of its arguments. All zeros ask for its value.
using Orders = std::array<int, 3>;

}  // namespace backplane::kernels
