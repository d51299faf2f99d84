// The items of a subscript, such as "1:4, ..., None, ?", and the part of a tensor that they stand for.
#pragma once

#include <string_view>

#include "shape/layout.hpp"

namespace backplane::kernels {

inline int64_t dims_covered(const Tensor& index) { return index.dtype() == boolean ? index.rank() : 1; }

struct Subscripted {
  /// What is left after all the items but the tensors. The dims that those index come first.
  Layout window;
  /// Where the tensors' broadcast dims go in the result: in their place if they are adjacent, else first.
  int64_t destination = 0;
};

Subscripted apply_items(const Layout& whole, std::string_view items, TensorList tensors);

}  // namespace backplane::kernels
