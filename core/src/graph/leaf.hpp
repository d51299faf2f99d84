// A tensor's gradient, as users read and set it.
#pragma once

#include "graph/node.hpp"

namespace backplane::core {

/// The operator that recorded a tensor; null for a leaf.
const char* producer_name(const TensorImpl& tensor);
void set_requires_grad(TensorImpl& tensor, bool on);
void set_name(TensorImpl& tensor, const char* name);
void retain_grad(TensorImpl& tensor);
TensorRef grad_of(const TensorImpl& tensor);
void set_grad(TensorImpl& tensor, TensorImpl* grad);
void clear_leaf_grads(const TensorImpl& result);

}  // namespace backplane::core
