// Copying between layouts that are contiguous along different dims.
#pragma once

#include "tensor/tensor.hpp"

namespace backplane::core {

/// Whether two tensors of one shape and dtype are such a pair, with both dims long enough for tiles.
bool is_transposed(const TensorImpl& target, const TensorImpl& source);

/// Copies if they are, and returns whether it did.
bool try_transposed_copy(const TensorImpl& target, const TensorImpl& source);

}  // namespace backplane::core
