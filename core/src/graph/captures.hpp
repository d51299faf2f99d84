// Finding the tensors that a forward uses although they are not its inputs.
//
//     static Tensor forward(Context&, const Tensor& x) { return x * w; }    // w is a global that needs gradients
//
// The backward returns a gradient only for x, so w would silently get none. So the forward is watched, and its outputs
// then pass through a node with an edge to w. That node fails in a pass that wants a gradient along that edge, and is
// the identity in any other.
#pragma once

#include <set>

#include "graph/node.hpp"

namespace backplane::core {

class CaptureWatch {
 public:
  explicit CaptureWatch(std::span<bp_tensor* const> inputs) : inputs_(inputs) {}

  /// Nodes that the forward records for its own use are stamped with at least this, and are no captures.
  uint8_t depth() const { return depth_; }
  /// For a tensor that needs gradients, on any thread of the forward.
  void note(const TensorImpl& tensor) noexcept;
  /// For any tensors, null ones too.
  void note_all(std::span<bp_tensor* const> tensors) noexcept;
  bool found_any() const { return !captured_.empty() || ran_out_of_memory_; }
  /// Once the outputs have their place in the graph.
  void guard(const Implementation& op, std::span<TensorRef> outputs);

 private:
  std::span<bp_tensor* const> inputs_;
  uint8_t depth_ = static_cast<uint8_t>(std::min(this_thread.watch_depth + 1, UINT8_MAX));
  ShortMutex mutex_;
  std::set<TensorRef> captured_;
  bool ran_out_of_memory_ = false;
};

/// For every use of a tensor's values.
inline void note_use(const TensorImpl& tensor) noexcept {
  if (this_thread.capture_watch != nullptr && tensor.requires_grad()) this_thread.capture_watch->note(tensor);
}

}  // namespace backplane::core
