#pragma once

#include <map>
#include <unordered_set>

#include "graph/node.hpp"

namespace backplane::core {

/// The inputs whose gradients were asked for, and the part of the graph that leads to them.
class Targets {
 public:
  explicit Targets(const bp_backward_request& request);

  bool wants(const Edge& edge) const;
  /// Keeps those of a node's complete gradients that were asked for.
  void capture(Node* node, std::span<const TensorRef> grads);
  /// Fills in all of `results`, or none.
  void write_results(bp_tensor** results);

 private:
  using Key = std::pair<Node*, uint32_t>;

  template <class Visit>
  void for_each_position(const Edge& edge, Visit visit) const {
    for (auto [at, end] = positions_.equal_range({edge.node, edge.output}); at != end; ++at) visit(at->second);
  }

  std::multimap<Key, std::size_t> positions_;
  std::unordered_set<Node*> leads_to_input_;
  std::vector<TensorRef> grads_;
};

}  // namespace backplane::core
