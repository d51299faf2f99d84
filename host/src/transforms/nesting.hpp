#pragma once

#include <backplane/structure.hpp>

namespace backplane::host {

/// Marks the time in which a transform runs its function on this thread.
class RunningTransform {
 public:
  RunningTransform() : outer_(std::exchange(innermost, this)) {}
  RunningTransform(const RunningTransform&) = delete;
  RunningTransform& operator=(const RunningTransform&) = delete;
  ~RunningTransform() { innermost = outer_; }

  static bool any() { return innermost != nullptr; }

  /// A leaf that a transform makes is its own, and that of the transforms around it: nobody else wants its gradient.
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
