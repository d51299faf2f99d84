// Functions of packs, under the names that they have for tensors. Each is right for every input, infinities, NaN,
// signed zeros and subnormals included, and no lane's result depends on its neighbours.
#pragma once

#include <backplane/kernels/detail/math/basic.hpp>
#include <backplane/kernels/detail/math/error_function.hpp>
#include <backplane/kernels/detail/math/exponential.hpp>
#include <backplane/kernels/detail/math/hyperbolic.hpp>
#include <backplane/kernels/detail/math/power.hpp>
#include <backplane/kernels/detail/math/trigonometric.hpp>
