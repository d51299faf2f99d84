#pragma once

#include "calls/domain.hpp"

namespace backplane::gradcheck {

/// Random, well-conditioned matrices in the last two dims, or for a simplex vectors in the last, in row-major order.
/// A shape that cannot have the structure is an Error.
Vector structured_values(Dims shape, Structure structure, double scale, Generator& random);

}  // namespace backplane::gradcheck
