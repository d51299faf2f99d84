// Which edges lead to the inputs of `grad`, found without first walking the graph.
//
// Three things answer that, each exactly, and the cheapest that can is asked:
//   - The node's summary of its leaves. It settles nearly everything where the inputs are leaves.
//   - The node's anchor, an ancestor that it shares with its neighbours. If that leads to an input, so does the node.
//   - A depth-first search, which keeps its answers and tries anchors first. It crosses a long chain in a sixty-fourth
//     of the steps, and so mostly visits nodes that lead to no input, which the pass is then spared.
#pragma once

#include <optional>
#include <vector>

#include "graph/node.hpp"
#include "graph/node_answers.hpp"

namespace backplane::core {

/// The inputs whose gradients were asked for, and the part of the graph that leads to them.
class Targets {
 public:
  explicit Targets(const bp_backward_request& request);

  /// For an edge of the node that capture() saw last.
  bool wants(const Edge& edge) {
    const Node& node = *edge.node;
    if ((node.leaves.bits & sure_bits_) != 0 || node.anchor == wanted_anchor_) return true;
    return !is_out_of_reach(node) && look_up(edge);
  }

  /// For each node of the pass in turn: keeps those of its complete gradients that were asked for. Returns whether the
  /// pass may go on to its edges.
  bool capture(const Node& node, std::span<const TensorRef> grads) {
    answers_.allow_forgetting_above(node.order);
    return node.order > next_order_ || capture_inputs(node, grads);
  }

  /// Fills in all of `results`, or none.
  void write_results(bp_tensor** results);

 private:
  struct Input {
    uint64_t order;
    const Node* node;
    uint32_t output;
    /// In the request.
    uint32_t position;
    /// The number of a leaf that is under exactly those nodes that lead to this input, or 0.
    uint64_t leaf;
  };
  struct SearchStep {
    const Node* node;
    /// 0 for the anchor, and then the edges.
    std::size_t next;
  };

  bool is_out_of_reach(const Node& node) const {
    return (node.leaves.bits & possible_bits_) == 0 || node.order < inputs_.back().order;
  }
  template <class Visit>
  void for_each_input_at(const Edge& edge, Visit visit) const;
  std::optional<bool> known(const Edge& edge) const;
  [[gnu::noinline]] bool look_up(const Edge& edge);
  [[gnu::noinline]] bool search(const Edge& edge);
  [[gnu::noinline]] bool capture_inputs(const Node& node, std::span<const TensorRef> grads);
  void require_all_used(std::span<const Edge> roots, const LeafSummary& reached) const;

  /// Newest first, as a pass meets them.
  std::vector<Input> inputs_;
  std::size_t next_input_ = 0;
  uint64_t next_order_ = UINT64_MAX;

  LeafSet leaves_;
  bool all_have_leaves_ = true;
  /// A node whose summary has one of the first bits leads to an input. One that has none of the second does not.
  uint64_t sure_bits_ = 0;
  uint64_t possible_bits_ = 0;
  /// Whether every edge to a node is wanted.
  NodeAnswers answers_;
  /// The latest anchor that was found among those with a yes.
  const Node* wanted_anchor_ = nullptr;
  std::vector<SearchStep> path_;

  std::vector<TensorRef> grads_;
};

}  // namespace backplane::core
