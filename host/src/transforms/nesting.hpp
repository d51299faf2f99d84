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

}  // namespace backplane::host
