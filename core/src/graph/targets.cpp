#include "graph/targets.hpp"

#include <algorithm>

#include "graph/gradient_sum.hpp"

namespace backplane::core {

Targets::Targets(const bp_backward_request& request) : grads_(request.input_count) {
  uint64_t oldest = UINT64_MAX;
  for (std::size_t i = 0; i < request.input_count; ++i) {
    const TensorImpl& input = *impl(request.inputs[i]);
    require(input.requires_grad(), "grad: input ", i, " does not require gradients");
    positions_.emplace(Key{input.node, input.output}, i);
    oldest = std::min(oldest, input.node->order);
  }

  std::vector<bool> used(request.input_count, (request.flags & BP_BACKWARD_ALLOW_UNUSED) != 0);
  const auto mark_used = [&](const Edge& edge) { for_each_position(edge, [&](std::size_t i) { used[i] = true; }); };
  std::vector<Node*> roots;
  for (const bp_tensor* output : std::span(request.outputs, request.output_count)) {
    roots.push_back(impl(output)->node);
    mark_used({impl(output)->node, impl(output)->output});
  }
  for (Node* node : reachable_nodes(roots, oldest)) {
    std::ranges::for_each(node->edges, mark_used);
    if (std::ranges::any_of(node->edges, [&](const Edge& edge) { return wants(edge); })) leads_to_input_.insert(node);
  }
  const auto unused = std::ranges::find(used, false);
  require(unused == used.end(), "grad: the outputs were not computed from input ", unused - used.begin(),
          "; allow_unused gives it zeros");
}

bool Targets::wants(const Edge& edge) const {
  return leads_to_input_.contains(edge.node) || positions_.contains({edge.node, edge.output});
}

void Targets::capture(Node* node, std::span<const TensorRef> grads) {
  for (uint32_t output = 0; output < grads.size(); ++output) {
    for_each_position({node, output}, [&](std::size_t i) { grads_[i] = grads[output]; });
  }
}

void Targets::write_results(bp_tensor** results) {
  for (TensorRef& grad : grads_) {
    if (grad) grad = unshared_dense(std::move(grad));
  }
  for (TensorRef& grad : grads_) *results++ = grad.detach();
}

}  // namespace backplane::core
