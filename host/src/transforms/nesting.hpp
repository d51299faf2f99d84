#pragma once

#include <backplane/structure.hpp>

namespace backplane::host {

/// Exists while a transform runs its function on this thread.
class RunningTransform {
 public:
  RunningTransform() : outer_(std::exchange(innermost, this)) {}
  RunningTransform(const RunningTransform&) = delete;
  RunningTransform& operator=(const RunningTransform&) = delete;
  ~RunningTransform() { innermost = outer_; }

  static bool any() { return innermost != nullptr; }

  /// The leaf belongs to this transform and to those around it, so none of them takes it for a captured parameter.
  Tensor make_leaf(const Tensor& values) {
    Tensor leaf = values.detach().requires_grad(true);
    for (RunningTransform* owner = this; owner != nullptr; owner = owner->outer_) owner->own_leaves_.push_back(leaf);
    return leaf;
  }
  const detail::Leaves& own_leaves() const { return own_leaves_; }

 private:
  static inline thread_local RunningTransform* innermost = nullptr;

  RunningTransform* outer_;
  detail::Leaves own_leaves_;
};

/// The same values with a node of their own. Where a function has also captured that tensor, only its uses as the
/// argument are then differentiated. And since it is no leaf, the function may rebind it with `+=`.
Tensor as_argument(const Tensor& tensor);

/// Whether any of `results` was computed from something that needs gradients, other than `own_leaves`.
bool has_other_leaves(TensorList results, TensorList own_leaves);

}  // namespace backplane::host
