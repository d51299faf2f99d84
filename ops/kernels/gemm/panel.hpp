// A panel is some columns of b, at most one tile wide, laid out as a tile reads them.
#pragma once

#include "kernels/gemm/product.hpp"

namespace backplane::kernels {

/// Copies `from` to rows that are `pitch` apart, with zeros to the end of the last pack.
template <class T>
void copy_panel(MatrixView<const T> from, T* to, int64_t pitch);

/// Computes p, whose b is a panel and whose a has dense rows.
template <class T>
void multiply_by_panel(const Product<T>& p);

}  // namespace backplane::kernels
