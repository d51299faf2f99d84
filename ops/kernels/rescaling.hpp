// For statistics whose squares or sums would leave the range of their dtype, where the result does not.
#pragma once

#include <backplane/ops.hpp>
#include <optional>

namespace backplane::kernels {

/// Halfway between the extremes over `dims`, as a constant. No element's distance from it can overflow.
inline Tensor midrange(const Tensor& x, const std::optional<Dims>& dims) {
  const Tensor values = x.detach();
  const Tensor lowest = amin(values, dims, true);
  return lowest + (amax(values, dims, true) / 2 - lowest / 2);
}

/// The largest magnitude over `dims`, as a constant. Divided by it, the squares that matter are near 1.
inline Tensor extent(const Tensor& x, const std::optional<Dims>& dims) { return amax(abs(x.detach()), dims, true); }

}  // namespace backplane::kernels
