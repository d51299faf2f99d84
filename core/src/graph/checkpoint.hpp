// Recomputing saved tensors. A checkpointed function is recorded as any other, so the graph is whole; its nodes then
// drop what they saved. When a pass first reaches one, the function runs again, and the n-th node of that run hands
// what it saved to the n-th node of the first. Digests show that it is the same: a function that captures a variable by
// reference may well see another value by then.
//
// A checkpoint inside another drops its own arguments too, and gets them from the outer one's second run in the same
// way. So n steps that are halved again and again keep one state for each level, and take log n forwards.
#pragma once

#include <memory>
#include <optional>

#include "graph/node.hpp"

namespace backplane::core {

class Checkpoint;

/// What one run of a checkpointed function does.
class CheckpointRun {
 public:
  /// A second run is given the random numbers of the first.
  CheckpointRun(std::shared_ptr<CallbackMutex> nest_mutex, const std::vector<uint64_t>* replay)
      : mutex(std::move(nest_mutex)), replay_(replay) {}

  void note_node(const Ref<Node>& node, std::span<bp_tensor* const> inputs);

  CheckpointRun* outer() const { return outer_; }
  /// Whether this is a recomputation, or is nested in one.
  bool is_repeat() const { return replay_ != nullptr || (outer_ != nullptr && outer_->is_repeat()); }
  std::optional<uint64_t> replayed_draw();
  uint64_t note_draw(uint64_t bits) noexcept;

  std::shared_ptr<CallbackMutex> mutex;
  /// The checkpoints and the nodes that it made itself, and not inside those checkpoints.
  std::vector<std::shared_ptr<Checkpoint>> inner;
  std::vector<Ref<Node>> nodes;
  /// For each node, a digest of all that its backward will read.
  std::vector<uint64_t> digests;
  std::vector<uint64_t> draws;
  /// Drawing a number cannot fail, so the run does, at its end.
  bool ran_out_of_memory = false;

 private:
  CheckpointRun* outer_ = this_thread.checkpoint;
  const std::vector<uint64_t>* replay_;
  std::size_t replayed_ = 0;
};

class CheckpointScope {
 public:
  explicit CheckpointScope(CheckpointRun* run) { this_thread.checkpoint = run; }
  CheckpointScope(const CheckpointScope&) = delete;
  CheckpointScope& operator=(const CheckpointScope&) = delete;
  ~CheckpointScope() { this_thread.checkpoint = outer_; }

 private:
  CheckpointRun* outer_ = this_thread.checkpoint;
};

void run_checkpointed(bp_status (*body)(void*), State user);

struct Restored {
  /// The second run may have made a closure of its own, which must outlive the state that it saved.
  Ref<const Implementation> closure;
  Handles tensors;
  State state;
};

/// What a checkpointed node had saved, for one run of its backward.
std::unique_ptr<Restored> restore_saved(Node& node);

}  // namespace backplane::core
