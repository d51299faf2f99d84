// Functions of packs, under the names that they have for tensors. Each is right for every input, infinities, NaN,
// signed zeros and subnormals included, and no lane's result depends on its neighbours.
#pragma once

#include "kernels/math/basic.hpp"
#include "kernels/math/error_function.hpp"
#include "kernels/math/exponential.hpp"
#include "kernels/math/hyperbolic.hpp"
#include "kernels/math/power.hpp"
#include "kernels/math/trigonometric.hpp"
