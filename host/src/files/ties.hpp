// Tied tensors: those whose elements are all another's too.
#pragma once

#include <backplane/tensor.hpp>
#include <vector>

namespace backplane::files {

/// For each tensor, the position of one that has all its elements and is itself tied to no other: the same view, or a
/// tensor without gaps of which it is a transpose or a part. Of equals the earliest holds the others, and a tensor that
/// nothing else holds gets its own position. Only the first `candidates` tensors can hold another.
std::vector<std::size_t> find_holders(TensorList tensors, std::size_t candidates);

}  // namespace backplane::files
