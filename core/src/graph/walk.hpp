#pragma once

#include <span>

#include "tensor/tensor.hpp"

namespace backplane::core {

/// abi.h's walk_graph.
void walk_graph(const TensorImpl& result, bp_status (*visit)(void*, const bp_graph_node*), void* user);

/// abi.h's has_other_leaves.
bool has_other_leaves(std::span<bp_tensor* const> results, std::span<bp_tensor* const> leaves);

}  // namespace backplane::core
