#pragma once

#include <algorithm>
#include <array>
#include <queue>

#include "graph/node.hpp"

namespace backplane::core {

/// Walks a graph from its newest node down, and gives each node once. In that order a node's repeats come together, so
/// it needs no set of all the nodes that it has seen.
class Sweep {
 public:
  /// `node` is older than the last one that next() gave.
  void add(const Node& node) {
    // Keeps a node that every step of a loop uses from filling the heap.
    if (std::exchange(recent_[node.order % recent_.size()], &node) != &node) waiting_.emplace(node.order, &node);
  }

  /// Null at the end.
  const Node* next() {
    if (waiting_.empty()) return nullptr;
    const Node* node = waiting_.top().second;
    while (!waiting_.empty() && waiting_.top().second == node) waiting_.pop();
    return node;
  }

 private:
  std::priority_queue<std::pair<uint64_t, const Node*>> waiting_;
  std::array<const Node*, 128> recent_{};
};

}  // namespace backplane::core
