#include "graph/annotations.hpp"

#include <algorithm>

#include "graph/extras.hpp"

namespace backplane::core {
namespace {

void* annotation_at(const Node& node, uint32_t output, const void* key) {
  Extras* extras = node.extras.load(std::memory_order_acquire);
  if (extras == nullptr) return nullptr;
  const std::scoped_lock lock(extras->mutex);
  const auto found = extras->annotations.begin() + std::min<std::size_t>(output, extras->annotations.size());
  const auto is_wanted = [&](const Annotation& each) { return each.key == key && each.output == output; };
  // Outputs are usually annotated once each and in order, so a list of n results is not searched n times.
  if (found != extras->annotations.end() && is_wanted(*found)) return found->data.get();
  const auto elsewhere = std::ranges::find_if(extras->annotations, is_wanted);
  return elsewhere != extras->annotations.end() ? elsewhere->data.get() : nullptr;
}

}  // namespace

void annotate(const TensorImpl* tensor, const void* key, State data) {
  Node* node = recorded_node_of(tensor);
  require(node != nullptr, "annotate: the tensor does not require gradients, so it has no place in a graph");
  Extras& extras = extras_of(*node);
  Annotation annotation{key, tensor->output, std::move(data)};
  const std::scoped_lock lock(extras.mutex);
  extras.annotations.push_back(std::move(annotation));
}

void* annotation_of(const TensorImpl* tensor, const void* key) noexcept {
  const Node* node = recorded_node_of(tensor);
  return node != nullptr ? annotation_at(*node, tensor->output, key) : nullptr;
}

bool find_annotation(const TensorImpl* tensor, const void* key, const TensorImpl* oldest,
                     int32_t (*accept)(void*, void*), void* user) {
  Node* root = recorded_node_of(tensor);
  const uint64_t first = recorded_node_of(oldest) != nullptr ? oldest->node->order : 0;
  if (root == nullptr || root->order < first) return false;
  const auto is_accepted = [&](const Edge& edge) {
    void* data = edge.node != nullptr ? annotation_at(*edge.node, edge.output, key) : nullptr;
    return data != nullptr && accept(user, data) != 0;
  };
  return is_accepted({root, {tensor->output}}) ||
         std::ranges::any_of(reachable_nodes({&root, 1}, first),
                             [&](const Node* node) { return std::ranges::any_of(node->edges, is_accepted); });
}

void forget_history(const TensorImpl* tensor) {
  Node* node = recorded_node_of(tensor);
  require(node != nullptr && node->kind == Node::Kind::call, "forget_history: the tensor is no recorded result");
  Extras& extras = extras_of(*node);
  cut_edges(*node);
  node->free_saved();
  extras.has_forgotten = true;
}

void require_inputs_have_history(const bp_backward_request& request) {
  for (uint32_t i = 0; request.inputs != nullptr && i < request.input_count; ++i) {
    const Node* node = recorded_node_of(impl(request.inputs[i]));
    const Extras* extras = node != nullptr ? node->extras.load(std::memory_order_acquire) : nullptr;
    require(extras == nullptr || !extras->has_forgotten, "grad: input ", i,
            " was made inside a transform that keeps no graph, such as jvp without keep_graph");
  }
}

}  // namespace backplane::core
