// Anomaly mode: finding a float32 that nobody asked for, on its way into float64.
//
// Integers and bools become float32 when they meet a floating number or function. So with a float64 k,
//
//     (k > 0) * 0.1 * k        has the slope 0.10000000149
//
// Such results are marked, as are those that are computed from marked tensors alone. A call fails if it promotes a
// marked tensor to float64, unless its values seem to be exact, like those of (k > 0) * 0.5.
#pragma once

#include <span>

#include "operators/implementation.hpp"

namespace backplane::core {

/// For the forward that has just run. `given` is what the host passed, and `inputs` are the tensors after promotion.
void track_default_float32(const Implementation& op, std::span<const bp_value> given,
                           std::span<bp_tensor* const> inputs, std::span<bp_tensor* const> outputs);

}  // namespace backplane::core
