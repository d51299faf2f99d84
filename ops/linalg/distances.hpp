// Loops over the differences of all pairs of points, which keep none of them.
//
// `a` is [..., n, d] and `b` is [..., m, d], with the same batch and floating dtype and any strides. They subtract
// before they multiply, so close points keep their digits.
#pragma once

#include <backplane/tensor.hpp>

namespace backplane::linalg {

/// The p-norms of a_i - b_j, as [..., n, m].
Tensor pairwise_distances(const Tensor& a, const Tensor& b, double p);

/// directions_i . (a_i - b_j), as [..., n, m], for directions shaped like `a`.
Tensor projected_differences(const Tensor& directions, const Tensor& a, const Tensor& b);

/// The gradient of `a`, given that of its distances, for p > 0.
Tensor gradient_of_distances(const Tensor& grad, const Tensor& distances, const Tensor& a, const Tensor& b, double p);

/// sum_j weights_ij (a_i - b_j), shaped like `a`.
Tensor weighted_differences(const Tensor& weights, const Tensor& a, const Tensor& b);

}  // namespace backplane::linalg
