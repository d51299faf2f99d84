// The gradient of a general eigendecomposition, which is NaN wherever it does not exist.
#pragma once

#include <backplane/tensor.hpp>

namespace backplane::linalg {

/// a v = v diag(w), in double precision, with the columns of v scaled as eig scales them.
struct Eigensystem {
  Tensor a;
  Tensor w;
  Tensor v;
  /// The relative uncertainty of the entries of `a`.
  double epsilon;
};

/// Either gradient may be undefined.
Tensor eig_gradient(const Eigensystem& parts, const Tensor& w_grad, const Tensor& v_grad);

}  // namespace backplane::linalg
