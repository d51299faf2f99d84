// Running one backward, and making sure that a higher derivative is right or an error.
//
// With create_graph, the calls that a backward makes are recorded, and second derivatives come from that record. They
// are right only if the record shows every way in which the gradient depends on the inputs. Take y = x * x:
//
//     return grad * 2 * x;           recorded whole, so the second derivative is 2
//     return grad * 2 * x.item();    the same gradient, but x enters as a constant: the record would give 0
//
// So the engine watches each recorded backward. Reading or writing the elements of a tensor that needs gradients, using
// one under NoGrad, and reading opaque state all set the frame's `first_order_`. The gradients of such a run are still
// right, and are returned. But each is attached to a first_order node, which fails if a later pass reaches it.
#include "graph/step.hpp"

#include <algorithm>

#include "graph/anomaly.hpp"
#include "graph/checkpoint.hpp"
#include "operators/callback.hpp"
#include "operators/primitives.hpp"
#include "operators/serial_scope.hpp"
#include "tensor/kernels.hpp"

namespace backplane::core {

constinit uint32_t recorded_backwards = 0;

namespace {

/// Returns whether the node was consumed before.
bool mark_consumed(Node& node) {
  if (!is_single_threaded()) return node.consumed.exchange(true);
  const bool before = node.consumed.load(std::memory_order_relaxed);
  node.consumed.store(true, std::memory_order_relaxed);
  return before;
}

bool fits(const TensorImpl& grad, const bp_input& input) {
  return grad.dtype == input.dtype && grad.dims() == Dims(input.shape, static_cast<std::size_t>(input.rank));
}

class BackwardFrame final : public Frame {
 public:
  BackwardFrame(Node& node, std::span<TensorRef> incoming, std::span<const uint8_t> wanted, bool retain,
                NodeQueue& queue)
      : node_(node), queue_(queue), frees_saved_(node.has_saved && !retain) {
    args = node.args;
    arg_count = node.op->info.parameter_count;
    needs_grad = wanted.data();
    input_count = static_cast<uint32_t>(wanted.size());
    output_count = static_cast<uint32_t>(incoming.size());
    inputs = node.inputs();
    upstream = as_handles(incoming.data());
    saved = node.saved.data();
    saved_count = static_cast<uint32_t>(node.saved.size());
    require(!node.has_saved || !(retain ? node.consumed.load() : mark_consumed(node)),
            "an earlier pass has freed its saved tensors; give that pass retain_graph");
  }
  ~BackwardFrame() {
    if (frees_saved_) node_.free_saved();
  }

  void run(std::span<TensorRef> incoming, std::span<TensorRef> grads) {
    require(op().info.order != BP_ORDER_NONE, "the operator has no backward");
    if (node_.checkpointed) [[unlikely]] {
      restored_ = restore_saved(node_);
      saved = restored_->tensors.data();
    } else if (node_.has_saved) {
      node_.require_saved_unchanged();
    }
    for (TensorRef& grad : incoming) {
      if (!op().has(BP_OPERATOR_STRIDED) && grad && !grad->is_contiguous()) grad = recorded_copy(*grad, grad->type());
    }

    if (recording_ && op().def.differentiable_backward != nullptr) {
      run_recorded(grads);
    } else {
      first_order_.store(true, std::memory_order_relaxed);
      invoke(op().def.backward != nullptr ? op().def.backward : op().def.differentiable_backward, {false, true}, grads);
    }
    for (const auto& [input, partial] : taken_) {
      if (grads[input] != nullptr && grads[input]->storage == partial) continue;
      // A recorded backward adds with operators, which need not reuse the memory.
      if (recording_ && grads[input] != nullptr && fits(*grads[input], inputs[input])) continue;
      fail(ErrorKind::broken_contract, "took the partial gradient of ", op().input_name(args, input),
           ", but did not return it");
    }
    for (uint32_t i = 0; i < grads.size(); ++i) {
      if (grads[i] == nullptr) continue;
      if (needs_grad[i] == 0) {
        check_unwanted(i, *grads[i]);
        continue;
      }
      if (recording_ || grads[i]->node != nullptr || !fits(*grads[i], inputs[i])) finish(i, grads);
      if (checks_anomalies_) check_for_nan(i, grads[i].get());
    }
  }

  void keep_saved() override {
    if (std::exchange(frees_saved_, false)) node_.consumed = false;
  }

  void* state() override {
    first_order_ = true;
    return restored_ ? restored_->state.get() : node_.state.get();
  }

  TensorRef recycle(const TensorImpl& tensor) override {
    // Anomaly mode may search the upstream gradients afterwards.
    if (recording_ || !tensor.is_exclusive() || checks_anomalies_) return {};
    const auto holds = [&](const auto& handles) { return std::ranges::count(handles, &tensor) > 0; };
    return holds(std::span(upstream, output_count)) || (frees_saved_ && holds(node_.saved)) ? alias(tensor) : nullptr;
  }

  TensorRef take_partial_gradient(uint32_t input) override {
    if (input >= input_count || needs_grad[input] == 0) return {};
    // Anomaly mode does not search a partial gradient, or n reads of rows would cost n * n.
    if (checks_anomalies_ && may_compute_nan()) return {};
    NodeQueue::Item* waiting = queue_.find(*node_.edges[input].node);
    if (waiting == nullptr) return {};
    TensorRef& partial = waiting->grads()[node_.edges[input].output];
    if (!partial || !partial->is_exclusive()) return {};
    taken_.push_back({input, partial->storage});
    return recording_ ? leave_history(partial) : std::move(partial);
  }

 private:
  const Implementation& op() const { return *node_.op; }

  /// A backward that has saved only indices and masks can only move the upstream gradient about.
  [[gnu::noinline]] bool may_compute_nan() const {
    const auto is_values = [](const bp_tensor* tensor) {
      return tensor != nullptr && can_have_gradient(impl(tensor)->type());
    };
    return (restored_ ? restored_->state : node_.state).get() != nullptr ||
           std::any_of(saved, saved + saved_count, is_values);
  }

  /// Splits a recorded partial gradient p into its elements, which the backward takes as a constant, and its history,
  /// which stays as p - p: zeros with p's node. The pass adds the result to those at no cost, and so joins the two
  /// again.
  [[gnu::noinline]] static TensorRef leave_history(TensorRef& partial) {
    const TensorRef taken = std::move(partial);
    if (taken->node != nullptr) {
      const TensorRef zero = allocate(taken->type(), {});
      dispatch_differentiable(zero->type(), [&]<class T> { *static_cast<T*>(zero->data) = 0; });
      partial = broadcast_view(*zero, taken->dims());
      attach(*partial, Ref<Node>(taken->node), taken->output);
    }
    return alias(*taken);
  }

  /// It searches only what the backward has made, so that passing a large gradient on costs nothing.
  [[gnu::noinline]] void check_for_nan(uint32_t input, bp_tensor* grad) const {
    const std::span given(upstream, output_count);
    if (was_taken(input) || std::ranges::count(given, grad) > 0) return;
    if (has_nan({&grad, 1}) && !has_nan(given)) fail_with_anomaly(node_, input);
  }

  bool was_taken(uint32_t input) const {
    return std::ranges::any_of(taken_, [&](const auto& each) { return each.first == input; });
  }

  /// A gradient in the place of an index was probably meant for another input. Zeros are right anywhere.
  [[gnu::noinline]] void check_unwanted(uint32_t input, const TensorImpl& grad) const {
    const auto dtype = static_cast<DType>(inputs[input].dtype);
    if (inputs[input].dtype == 0 || can_have_gradient(dtype)) return;
    bool is_zero = true;
    for_each_element(grad, [&](auto value) { is_zero &= value == decltype(value){}; });
    require(is_zero, ErrorKind::broken_contract, "returned a gradient for ", op().input_name(args, input),
            ", which is ", dtype, " and can have none; return one for each input in order, and {} for this one");
  }

  void invoke(bp_backward_fn backward, Mode mode, std::span<TensorRef> grads) {
    const SerialScope serial(op().has(BP_OPERATOR_NOT_THREAD_SAFE));
    const ModeScope scope(mode);
    run_for_results(op(), has_contract_checks(op()), backward, *this, grads, "gradient");
  }

  [[gnu::noinline]] void run_recorded(std::span<TensorRef> grads) {
    // Saved outputs were kept without their node, which would have been a cycle.
    Handles reattached(saved_count);
    for (uint32_t i = 0; i < saved_count; ++i) {
      const int32_t role = node_.saved_records()[i].role;
      if (saved[i] == nullptr) continue;
      reattached.put(i, role == Saved::as_is ? TensorRef(impl(saved[i])) : alias(*impl(saved[i])));
      if (role == Saved::intermediate) mark_first_order(*reattached[i]);
      if (role >= 0) attach(*reattached[i], Ref<Node>(&node_), static_cast<std::size_t>(role));
    }
    saved = reattached.data();

    const RecordedBackwardScope counted;
    invoke(op().def.differentiable_backward, {true, true, false, &first_order_}, grads);
  }

  /// Each tensor gets a node of its own. A pass would add up the gradients of tensors that shared one.
  void mark_first_order(TensorImpl& tensor) {
    attach(tensor, make_first_order_node(node_, {upstream, output_count}), 0);
  }

  /// Checks a gradient, sums it down, and gives it its place in the graph.
  [[gnu::noinline]] void finish(uint32_t input, std::span<TensorRef> grads) {
    const Dims shape(inputs[input].shape, static_cast<std::size_t>(inputs[input].rank));
    const auto dtype = static_cast<DType>(inputs[input].dtype);
    const TensorImpl& grad = *grads[input];
    const bool same_shape = grad.dims() == shape;
    if (grad.type() != dtype ||
        !(same_shape || (op().has(BP_OPERATOR_BROADCASTS) && broadcasts_to(shape, grad.dims())))) {
      const std::string name = op().input_name(args, input);
      fail(ErrorKind::broken_contract, "the gradient of ", name, " is ", grad.type(), ' ', grad.dims(), ", but ", name,
           " is ", dtype, ' ', shape,
           !same_shape && broadcasts_to(shape, grad.dims()) ? "; sum it down, or declare that the operator broadcasts"
                                                            : "");
    }
    const bool first_order = first_order_.load(std::memory_order_relaxed);
    if (first_order && (recording_ || grad.node != nullptr)) grads[input] = alias(grad);
    if (first_order && recording_) mark_first_order(*grads[input]);
    if (!same_shape) grads[input] = recorded_sum_to(*grads[input], shape);
  }

  Node& node_;
  NodeQueue& queue_;
  bool frees_saved_;
  const bool recording_ = this_thread.mode.recording;
  const bool checks_anomalies_ = checks_for_anomalies();
  std::atomic<bool> first_order_ = false;
  std::unique_ptr<Restored> restored_;
  SmallVector<std::pair<uint32_t, const Storage*>, 2> taken_;
};

}  // namespace

void run_node(Node& node, std::span<TensorRef> upstream, std::span<const uint8_t> wanted, bool retain, NodeQueue& queue,
              std::span<TensorRef> grads) {
  require(node.kind != Node::Kind::first_order, ErrorKind::first_order_only, node.op->name(),
          ": its backward is first-order only, so its gradient cannot be differentiated");
  try {
    BackwardFrame(node, upstream, wanted, retain, queue).run(upstream, grads);
  } catch (const Error& error) {
    fail(error.kind(), node.op->name(), " backward: ", error.what());
  }
}

}  // namespace backplane::core
