#pragma once

#include "tensor/tensor.hpp"

namespace backplane::core {

/// abi.h's walk_graph.
void walk_graph(const TensorImpl& result, bp_status (*visit)(void*, const bp_graph_node*), void* user);

}  // namespace backplane::core
