#pragma once

#include "fourier/kernels/dft.hpp"

namespace backplane::kernels {

/// The transform along `dim`, differentiable to any order. x is cut or padded with zeros to the transform's size, and
/// is real for `from_real`, else complex. A temporary x may be overwritten.
Tensor transform_along(Tensor x, int64_t dim, const Dft& dft);

}  // namespace backplane::kernels
