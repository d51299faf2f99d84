// Padding whose border repeats elements of the tensor: the modes reflect, replicate and circular.
#pragma once

#include <backplane/tensor.hpp>
#include <string_view>

namespace backplane::kernels {

/// `widths` has a pair for each of the last dims, as in `pad`. Refuses a mode that is none of the three.
Tensor add_borders(const Tensor& x, Dims widths, std::string_view mode);

/// The adjoint: each element of `padded` is added to the one that it is a copy of, in a new tensor.
Tensor fold_borders(const Tensor& padded, Dims widths, std::string_view mode);

}  // namespace backplane::kernels
