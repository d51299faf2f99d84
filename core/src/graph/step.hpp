// One step of a backward pass: running one node.
#pragma once

#include <span>

#include "graph/node_queue.hpp"

namespace backplane::core {

/// Runs a node's backward, recorded if this thread is recording. `grads` comes with an empty place for each input,
/// and each wanted one is then null or has its input's shape and dtype.
/// Unless `retain`, the node's saved tensors are freed. Errors name the operator.
void run_node(Node& node, std::span<TensorRef> upstream, std::span<const uint8_t> wanted, bool retain, NodeQueue& queue,
              std::span<TensorRef> grads);

/// How many differentiable backwards are being recorded in the process.
extern uint32_t recorded_backwards;

struct RecordedBackwardScope {
  RecordedBackwardScope() { __atomic_add_fetch(&recorded_backwards, 1, __ATOMIC_RELAXED); }
  RecordedBackwardScope(const RecordedBackwardScope&) = delete;
  RecordedBackwardScope& operator=(const RecordedBackwardScope&) = delete;
  ~RecordedBackwardScope() { __atomic_sub_fetch(&recorded_backwards, 1, __ATOMIC_RELAXED); }
};

}  // namespace backplane::core
