// Products of stacks of matrices.
#pragma once

#include <backplane/context.hpp>

#include "linalg/stack.hpp"

namespace backplane::linalg {

enum class Store : bool { overwrite, add };
/// Which of gemm.hpp's two products multiplies the matrices.
enum class Gemm : bool { replaceable, standard };

/// c = scale a b, or c += scale a b, in int64 or a floating dtype. `c` is dense and the batches broadcast: the
/// products are summed over the batch dims that `c` lacks.
void multiply_stacks(const Stack& c, const Stack& a, const Stack& b, int scale = 1, Store store = Store::overwrite,
                     Gemm kernel = Gemm::replaceable);

/// scale a b as the gradient of an input that has the given dims, added to the gradient that it has accumulated so far.
Tensor product_as_gradient(const Context& ctx, std::size_t input, MatrixDims has, const Stack& a, const Stack& b,
                           int scale = 1);

}  // namespace backplane::linalg
