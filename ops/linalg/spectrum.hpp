// The parts of eigh's and svd's gradients that divide by the gaps between values, which may repeat.
//
// LAPACK returns repeated values a few rounding errors apart. Dividing by such a gap gives a number that looks
// plausible and means nothing, so these functions give the limit where they can find it, and NaN elsewhere.
#pragma once

#include <backplane/tensor.hpp>

namespace backplane::linalg {

enum class Spectrum : bool { eigenvalues, singular_values };

/// a = u diag(values) vh. For eigenvalues, vh is the transpose of u.
struct Decomposition {
  Spectrum kind;
  Tensor a;
  Tensor u;
  Tensor values;
  Tensor vh;
};

/// u diag(grad) vh: the gradient of `a`, given that of the values. Its own gradient is right at repeated values too.
Tensor gradient_through_values(const Decomposition& parts, const Tensor& grad);

/// skew[i][j] / (values[j] - values[i]), with a diagonal of 0: how far `grad` turns the vectors towards each other.
Tensor divide_by_gaps(const Tensor& skew, const Tensor& values, const Tensor& grad);

/// Each column of `part` over its singular value: how far `grad` turns the vectors out of their span.
Tensor divide_by_singular_values(const Tensor& part, const Tensor& values, const Tensor& grad);

}  // namespace backplane::linalg
