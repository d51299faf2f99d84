#include "graph/walk.hpp"

#include <unordered_map>
#include <unordered_set>

#include "errors.hpp"
#include "graph/extras.hpp"

namespace backplane::core {
namespace {

const char* input_name(const Node& node, std::size_t input) {
  const Node* source = node.edges[input].node;
  const Extras* extras = node.extras.load(std::memory_order_acquire);
  std::shared_ptr<const std::string> name =
      extras != nullptr && !extras->input_names.empty() ? extras->input_names[input] : nullptr;
  if (source != nullptr && source->kind == Node::Kind::leaf) name = static_cast<const Leaf*>(source)->name;
  return name ? name->c_str() : "";
}

}  // namespace

void walk_graph(const TensorImpl& result, bp_status (*visit)(void*, const bp_graph_node*), void* user) {
  if (!result.requires_grad()) return;
  const Ref<Node> root(result.node);
  const uint32_t root_output = result.output;
  std::unordered_map<const Node*, int64_t> positions;
  for (const Node* node : reachable_nodes({&result.node, 1})) {
    std::vector<bp_graph_input> inputs;
    std::vector<const bp_graph_input*> pointers;
    inputs.reserve(node->edges.size());
    for (const Edge& edge : node->edges) {
      const std::size_t i = inputs.size();
      pointers.push_back(&inputs.emplace_back(
          bp_graph_input{sizeof(bp_graph_input), edge.output, edge.node != nullptr ? positions.at(edge.node) : -1,
                         node->inputs != nullptr ? node->inputs[i] : bp_input{}, input_name(*node, i), edge.constant}));
    }
    const bp_graph_node shown{sizeof shown,
                              static_cast<uint32_t>(inputs.size()),
                              node->op != nullptr ? &node->op->info : nullptr,
                              node->args,
                              pointers.data(),
                              node->output_count,
                              root_output};
    run_callback([&] { return visit(user, &shown); });
    positions.emplace(node, static_cast<int64_t>(positions.size()));
  }
}

bool has_other_leaves(std::span<bp_tensor* const> results, std::span<bp_tensor* const> leaves) {
  const auto node_of = [](const bp_tensor* tensor) -> const Node* {
    return tensor != nullptr && impl(tensor)->requires_grad() ? impl(tensor)->node : nullptr;
  };
  std::unordered_set<const Node*> seen{nullptr};
  uint64_t oldest = UINT64_MAX;
  for (const bp_tensor* leaf : leaves) {
    if (seen.insert(node_of(leaf)).second) oldest = std::min(oldest, node_of(leaf)->order);
  }
  std::vector<const Node*> waiting;
  const auto visit = [&](const Node* node) {
    if (seen.insert(node).second) waiting.push_back(node);
  };
  for (const bp_tensor* result : results) visit(node_of(result));
  while (!waiting.empty()) {
    const Node* node = waiting.back();
    waiting.pop_back();
    // Every node comes from some leaf, and only from older ones.
    if (node->kind == Node::Kind::leaf || node->order < oldest) return true;
    for (const Edge& edge : node->edges) visit(edge.node);
  }
  return false;
}

}  // namespace backplane::core
