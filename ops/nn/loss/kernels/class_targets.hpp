// What the losses over classes share. Their x is [n, c], [n, c, ...] or [c], and a target names one of the c classes.
#pragma once

#include <backplane/tensor.hpp>

namespace backplane::kernels {

/// Refuses an x that has none.
int64_t class_dim_of(const Tensor& x);

/// Checks the shape and the range of the targets, and counts those that are not ignored.
int64_t count_targets(const Tensor& x, const Tensor& target, int64_t ignore_index);

/// For each target, the element of `values` at its class, or 0 if it is ignored. `values` has the shape of x.
Tensor at_targets(const Tensor& values, const Tensor& target, int64_t ignore_index);

/// The same for a vector with one weight for each class.
Tensor weights_of_targets(const Tensor& weight, const Tensor& target, int64_t ignore_index);

/// A vector with one element for each class, in a shape that broadcasts against x.
Tensor along_classes(const Tensor& vector, const Tensor& x);

}  // namespace backplane::kernels
