// The order of a backward pass.
//
// A node may run only when all the gradients of its outputs have arrived. Each node has an `order` that is higher than
// those of its inputs' nodes, so always running the waiting node of the highest order is a reverse topological sort:
//
//     a = exp(x)    order 2         waiting: c       run c, which sends gradients to a and b
//     b = sin(a)    order 3         waiting: b, a    run b, which adds a second gradient to a
//     c = a * b     order 4         waiting: a       run a, whose gradient is now complete
//
// That needs no first walk to count dependencies and no recursion, and gradients are always added in the same order.
// All of a pass's state is its own, so passes may share a graph, on several threads or one inside another.
#include "graph/engine.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "graph/checkpoint.hpp"
#include "graph/extras.hpp"
#include "graph/gradient_sum.hpp"
#include "graph/leaf.hpp"
#include "graph/step.hpp"
#include "graph/targets.hpp"

namespace backplane::core {
namespace {

TensorRef seed_for(const TensorImpl& output, TensorImpl* given) {
  require(output.requires_grad(),
          "backward: the result has no gradient: no input of it requires one, or it was computed under NoGrad");
  if (given == nullptr) {
    require(output.numel == 1, "backward: the result is ", output.dims(),
            ", not a scalar; take its sum first, or pass its gradient");
    require(!is_complex(output.type()), "backward: the result is ", output.type(),
            ", but a loss must be real; take its real() or abs() first, or pass its gradient");
    TensorRef one = allocate(output.type(), output.dims());
    dispatch_floating(output.type(), [&]<class T> { *static_cast<T*>(one->data) = 1; });
    return one;
  }
  require(given->dims() == output.dims(), "backward: the result is ", output.dims(), ", but its gradient is ",
          given->dims());
  require_convertible(given->type(), output.type());
  if (given->dtype != output.dtype) return recorded_copy(*given, output.type());
  return given->is_being_recorded() ? TensorRef(given) : alias(*given);
}

class Pass {
 public:
  explicit Pass(const bp_backward_request& request)
      : request_(request), retain_((request.flags & (BP_BACKWARD_RETAIN_GRAPH | BP_BACKWARD_CREATE_GRAPH)) != 0) {}

  void run() {
    for (uint32_t i = 0; i < request_.output_count; ++i) {
      const TensorImpl& output = *impl(request_.outputs[i]);
      if (!output.requires_grad() && allows_constants()) continue;
      TensorRef seed = seed_for(output, request_.upstream != nullptr ? impl(request_.upstream[i]) : nullptr);
      roots_.push_back(output.node);
      send({output.node, {output.output}}, std::move(seed));
    }
    if (request_.input_count > 0) targets_.emplace(request_);
    visit_all();
    if (targets_) {
      targets_->write_results(request_.grads);
    } else {
      update_leaves();
    }
  }

 private:
  bool allows_constants() const { return request_.input_count > 0 && (request_.flags & BP_BACKWARD_ALLOW_UNUSED) != 0; }

  bool wants(const Edge& edge) {
    if (edge.node == nullptr) return false;
    if (targets_) return targets_->wants(edge);
    return edge.node->kind != Node::Kind::leaf || static_cast<const Leaf*>(edge.node)->wants_grad;
  }

  void send(const Edge& edge, TensorRef grad) {
    accumulate(queue_.find_or_add(*edge.node).grads()[edge.output], std::move(grad));
  }

  /// All that a step usually runs is inlined here. What is rare is `noinline`.
  [[gnu::noinline, gnu::flatten]] void visit_all() {
    while (!queue_.empty()) {
      const NodeQueue::Taken next = queue_.take_newest();
      visit(*next->node, next->grads());
    }
  }

  [[gnu::noinline]] void visit_extras(Node& node, std::span<TensorRef> upstream) {
    run_hooks(node, upstream);
    for (uint32_t output = 0; output < upstream.size() && !targets_; ++output) {
      if (upstream[output] && is_retaining(node, output))
        retained_.push_back({{&node, {output}}, dense_copy(*upstream[output], upstream[output]->type())});
    }
  }

  void visit(Node& node, std::span<TensorRef> upstream) {
    if (node.extras.load(std::memory_order_acquire) != nullptr) visit_extras(node, upstream);
    if (targets_) {
      if (!targets_->capture(node, upstream)) return;
    } else if (node.kind == Node::Kind::leaf) {
      leaf_grads_.push_back({static_cast<Leaf&>(node), std::move(upstream[0])});
    }
    // The commonest numbers of inputs are compile-time constants, so that the loops over them are unrolled.
    if (upstream.size() == 1 && node.edges.size() == 2) return step_with<2>(node, upstream[0]);
    if (upstream.size() == 1 && node.edges.size() == 1) return step_with<1>(node, upstream[0]);
    step_with_any(node, upstream);
  }

  template <std::size_t Inputs>
  void step_with(Node& node, TensorRef& upstream) {
    std::array<uint8_t, Inputs> wanted;
    std::array<TensorRef, Inputs> grads;
    step(node, {&upstream, 1}, wanted, grads);
  }

  [[gnu::noinline]] void step_with_any(Node& node, std::span<TensorRef> upstream) {
    const std::size_t inputs = node.edges.size();
    SmallVector<uint8_t> wanted;
    Handles grads(inputs);
    step(node, upstream, {wanted.resize_for_overwrite(inputs), inputs}, grads.refs());
  }

  /// `wanted` and `grads` have a place for each input.
  void step(Node& node, std::span<TensorRef> upstream, std::span<uint8_t> wanted, std::span<TensorRef> grads) {
    const Edge* edges = node.edges.data();
    uint8_t any_wanted = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i) any_wanted |= wanted[i] = wants(edges[i]) ? 1 : 0;
    if (any_wanted == 0) return;

    run_node(node, upstream, wanted, retain_, queue_, grads);
    // A backward may return its upstream gradient. Released here, that has one owner and can be added to in place.
    for (TensorRef& grad : upstream) grad.reset();
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i] != 0 && grads[i]) send(edges[i], std::move(grads[i]));
    }
  }

  /// Comes last, and does all that can fail before it changes anything: a pass that fails leaves every gradient alone.
  void update_leaves() {
    for (PendingLeafGrad& pending : leaf_grads_) pending.prepare();
    for (auto& [edge, grad] : retained_) add_retained_gradient(*edge.node, edge.output, std::move(grad));
    for (PendingLeafGrad& pending : leaf_grads_) pending.commit();
  }

  const bp_backward_request& request_;
  const bool retain_;
  SmallVector<Ref<Node>, 1> roots_;
  std::optional<Targets> targets_;
  NodeQueue queue_;
  SmallVector<PendingLeafGrad> leaf_grads_;
  std::vector<std::pair<Edge, TensorRef>> retained_;
};

}  // namespace

void run_backward(const bp_backward_request& request) {
  const auto all_given = [](bp_tensor* const* tensors, uint32_t count) {
    return count == 0 || (tensors != nullptr && std::count(tensors, tensors + count, nullptr) == 0);
  };
  require(all_given(request.outputs, request.output_count), "backward: an output is an undefined tensor");
  require(all_given(request.inputs, request.input_count), "grad: an input is an undefined tensor");
  require(request.input_count == 0 || request.grads != nullptr, "grad: there is nowhere to put the gradients");
  const bool create_graph = (request.flags & BP_BACKWARD_CREATE_GRAPH) != 0;
  if (!create_graph) note_unrecorded_use();
  const ModeScope mode({create_graph, this_thread.mode.in_operator});
  // What a pass records is no part of a checkpointed function that it runs in.
  const CheckpointScope outside(nullptr);
  Pass(request).run();
}

}  // namespace backplane::core
