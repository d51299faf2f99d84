#pragma once

#include <backplane/ops.hpp>

#include "reduce/reduction.hpp"

namespace backplane::kernels {

/// The gradient of the largest or smallest of `values`, shared evenly among those that reach it. If that is NaN, then
/// the NaNs have reached it.
inline Tensor share_among_ties(const Tensor& grad, const Tensor& values, const Tensor& extreme, const OptionalDims& dim,
                               bool keepdim) {
  const Reduction reduction(values.shape(), dim, keepdim);
  const Tensor ties = (values == reduction.with_kept_dims(extreme)) | isnan(values);
  return where(ties, reduction.with_kept_dims(grad) / sum(ties, dim, true), 0);
}

}  // namespace backplane::kernels
