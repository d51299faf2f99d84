#include "graph/leaf.hpp"

#include "graph/extras.hpp"
#include "graph/gradient_sum.hpp"

namespace backplane::core {
namespace {

Leaf* leaf_of(Node* node) {
  return node != nullptr && node->kind == Node::Kind::leaf ? static_cast<Leaf*>(node) : nullptr;
}

Leaf& ensure_leaf(TensorImpl& tensor, const char* action) {
  if (const char* producer = producer_name(tensor)) {
    fail(action, ": the tensor is a result of ", producer, ", not a leaf; detach() makes a leaf of it");
  }
  require(can_have_gradient(tensor.type()), action,
          ": only floating and complex tensors have gradients, but this one is ", tensor.type());
  if (tensor.node == nullptr) make_leaf(tensor);
  return *leaf_of(tensor.node);
}

TensorRef current_grad(Leaf& leaf) {
  const std::scoped_lock lock(leaf.mutex);
  return leaf.grad;
}

void replace_grad(Leaf& leaf, TensorRef grad) {
  // The old gradient is freed after the lock, with `grad`: it may hold a graph.
  const std::scoped_lock lock(leaf.mutex);
  leaf.grad.swap(grad);
}

}  // namespace

const char* producer_name(const TensorImpl& tensor) {
  return tensor.node != nullptr && tensor.node->op != nullptr ? tensor.node->op->name().c_str() : nullptr;
}

void set_requires_grad(TensorImpl& tensor, bool on) {
  if (on == tensor.requires_grad()) return;
  ensure_leaf(tensor, "requires_grad").wants_grad = on;
  tensor.flags ^= BP_TENSOR_REQUIRES_GRAD;
}

void set_name(TensorImpl& tensor, const char* name) {
  tensor.name = std::make_shared<const std::string>(name);
  if (tensor.owns_leaf) leaf_of(tensor.node)->name = tensor.name;
}

void retain_grad(TensorImpl& tensor) {
  require(tensor.requires_grad(), "retain_grad: the tensor does not require gradients");
  if (leaf_of(tensor.node) == nullptr) start_retaining(*tensor.node, tensor.output);
}

TensorRef grad_of(const TensorImpl& tensor) {
  if (Leaf* leaf = leaf_of(tensor.node)) return current_grad(*leaf);
  return tensor.node != nullptr ? retained_gradient(*tensor.node, tensor.output) : nullptr;
}

void set_grad(TensorImpl& tensor, TensorImpl* grad) {
  if (grad == nullptr) {
    if (Leaf* leaf = leaf_of(tensor.node)) {
      replace_grad(*leaf, nullptr);
    } else if (tensor.node != nullptr) {
      clear_retained_gradient(*tensor.node, tensor.output);
    }
    return;
  }
  require(grad->dims() == tensor.dims() && grad->dtype == tensor.dtype, "set_grad: the tensor is ", tensor.type(), ' ',
          tensor.dims(), ", but the gradient is ", grad->type(), ' ', grad->dims());
  // Holding a user's own leaf could close a cycle.
  TensorRef kept = grad->owns_leaf || grad == &tensor ? alias(*grad) : TensorRef(grad);
  replace_grad(ensure_leaf(tensor, "set_grad"), std::move(kept));
}

void clear_leaf_grads(const TensorImpl& result) {
  for (Node* node : reachable_nodes({&result.node, 1})) {
    if (Leaf* leaf = leaf_of(node)) replace_grad(*leaf, nullptr);
  }
}

void PendingLeafGrad::prepare() {
  grad_ = unshared_dense(std::move(grad_));
  if (!this_thread.mode.recording) return;
  earlier_ = current_grad(*leaf_);
  if (earlier_) sum_ = recorded_add(*grad_, *earlier_);
}

void PendingLeafGrad::commit() {
  const std::scoped_lock lock(leaf_->mutex);
  if (leaf_->orphaned || !leaf_->wants_grad) return;
  // Another thread's pass may have come between the stages.
  if (sum_ && leaf_->grad == earlier_) {
    grad_.swap(sum_);
  } else if (leaf_->grad) {
    accumulate(grad_, leaf_->grad);
  }
  // The old gradient may hold a graph, so it is freed after the lock.
  leaf_->grad.swap(grad_);
}

}  // namespace backplane::core
