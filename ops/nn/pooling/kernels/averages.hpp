// Means over boxes of an image, and the transpose of that, on dense tensors. Sliding and adaptive poolings differ only
// in their bins.
#pragma once

#include <backplane/tensor.hpp>

#include "nn/pooling/kernels/sizes.hpp"

namespace backplane::kernels {

// Along one dim, each output has a bin: the first of its inputs, the end of those, and a count. A box's sum is divided
// by the counts of all its dims. A table of bins is an int64 tensor [bins, 3], with those of one dim after another.

/// A divisor takes the place of every box's count.
Tensor sliding_bins(const Pooling& pool, bool counts_padding, std::optional<int64_t> divisor);
/// They cover each size of `inputs` evenly, and overlap where they must.
Tensor adaptive_bins(Dims inputs, Dims outputs);

/// Fills y with the means of x, of which `rank` dims have bins. Those of integers are truncated towards zero.
void average_boxes(const Tensor& x, const Tensor& bins, int64_t rank, const Tensor& y);
/// Fills x with the shares of y that fall to each element.
void distribute_over_boxes(const Tensor& y, const Tensor& bins, int64_t rank, const Tensor& x);

}  // namespace backplane::kernels
