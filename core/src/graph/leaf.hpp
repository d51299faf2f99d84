// A tensor's gradient, as users read and set it and as passes add to it.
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

/// A pass's whole gradient for a leaf. It is added in two stages, of which only the first needs memory.
class PendingLeafGrad {
 public:
  PendingLeafGrad(Leaf& leaf, TensorRef grad) : leaf_(&leaf), grad_(std::move(grad)) {}

  void prepare();
  void commit();

 private:
  Leaf* leaf_;
  TensorRef grad_;
  /// While recording: the gradient that the leaf had, and the sum of the two.
  TensorRef earlier_;
  TensorRef sum_;
};

}  // namespace backplane::core
