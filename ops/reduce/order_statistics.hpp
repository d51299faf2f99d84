#pragma once

#include <backplane/tensor.hpp>
#include <span>

#include "kernels/lines.hpp"

namespace backplane::kernels {

/// Where in each line of the dense x the elements lie that a stable sort would put at `ranks`, as an int64 tensor
/// [outer, ranks, inner]. A line that has a NaN gives its first NaN for every rank. The time is linear in the length.
Tensor positions_of_ranks(const Tensor& x, const Lines& lines, std::span<const int64_t> ranks);

}  // namespace backplane::kernels
