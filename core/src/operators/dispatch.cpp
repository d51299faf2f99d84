#include "operators/dispatch.hpp"

#include <backplane/api.hpp>

#include "errors.hpp"
#include "graph/anomaly.hpp"
#include "graph/checkpoint.hpp"
#include "graph/node.hpp"
#include "operators/arguments.hpp"

namespace backplane::core {
namespace {

class ForwardFrame final : public Frame {
 public:
  ForwardFrame(const Implementation& op, const Arguments& arguments, Handles& outputs)
      : op_(op), arguments_(arguments), outputs_(outputs) {
    for (const bp_tensor* input : arguments.inputs()) {
      recorded_ |= needs_grad_.push_back(input != nullptr && impl(input)->is_being_recorded() ? 1 : 0) != 0;
    }
    args = arguments.values().data();
    arg_count = static_cast<uint32_t>(arguments.values().size());
    needs_grad = needs_grad_.data();
    input_count = static_cast<uint32_t>(needs_grad_.size());
  }

  void run() {
    outputs_.reset(op_.returns_list() ? 0 : op_.results.size());
    const Mode outer = this_thread.mode;
    const bool composite = op_.has(BP_OPERATOR_COMPOSITE);
    {
      const SerialScope serial(op_);
      const ModeScope mode(composite ? Mode{outer.recording, true, outer.first_order} : Mode{false, true, nullptr});
      run_callback([&] { return op_.def.forward(op_.def.user, this, outputs_.data()); });
    }
    check_outputs();
    if (composite) return detach_constant_outputs();
    if (outer.first_order != nullptr && !outer.recording && any_output_differentiable() &&
        std::ranges::any_of(arguments_.inputs(),
                            [](const bp_tensor* input) { return input != nullptr && impl(input)->requires_grad(); })) {
      note_unrecorded_use();
    }

    const Ref<Node> node = recorded_ && any_output_differentiable() ? record() : nullptr;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      // An output may be an input, or saved, or kept by the plugin: its place in the graph needs a handle of its own.
      if (!outputs_[i]->refs.is_one() || outputs_[i]->node != nullptr) outputs_.put(i, alias(*outputs_[i]));
      if (node && is_differentiable(i)) attach(*outputs_[i], node, i);
    }
    if (node && this_thread.detects_anomalies) note_call_site(*node);
    if (node && this_thread.checkpoint != nullptr) this_thread.checkpoint->note_node(node, arguments_.inputs());
  }

  void save(TensorImpl* tensor, bool constant) override {
    require(tensor == nullptr || std::ranges::count(recycled_, tensor) == 0,
            "saved an input after recycling it; save first");
    if (recorded_) saved_.push_back({TensorRef(tensor), constant ? Saved::as_is : Saved::intermediate});
  }

  void set_state(State state) override { state_ = std::move(state); }

  bp_tensor** output_list(uint32_t count) override {
    require(op_.returns_list(), "asked for a list of outputs, but does not return Tensor[]");
    outputs_.reset(count);
    return outputs_.data();
  }

  TensorRef recycle(const TensorImpl& tensor) override {
    if (!tensor.is_exclusive() || op_.has(BP_OPERATOR_COMPOSITE) || !arguments_.is_expiring(tensor)) return {};
    recycled_.push_back(&tensor);
    return alias(tensor);
  }

 private:
  bool is_differentiable(std::size_t output) const {
    return op_.result(output).differentiable != 0 && is_floating(outputs_[output]->type());
  }

  bool any_output_differentiable() const {
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (is_differentiable(i)) return true;
    }
    return false;
  }

  void check_outputs() const {
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      require(outputs_[i] != nullptr, "the forward returned no tensor for output ", i);
      const DTypes declared(op_.result(i).dtypes);
      require(declared.bits == 0 || declared.contains(outputs_[i]->type()), "output ", i, " is declared ", declared,
              ", but is ", outputs_[i]->type());
    }
  }

  void detach_constant_outputs() {
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (outputs_[i]->requires_grad() && !is_differentiable(i)) outputs_.put(i, alias(*outputs_[i]));
    }
  }

  /// What a saved tensor is to the graph.
  int32_t role_of(const TensorImpl& tensor) const {
    const auto given = arguments_.inputs();
    // The forward ran unrecorded, so only an input can need gradients.
    if (tensor.requires_grad() || !is_floating(tensor.type()) ||
        std::ranges::find(given, static_cast<const bp_tensor*>(&tensor)) != given.end()) {
      return Saved::as_is;
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (outputs_[i] == &tensor && is_differentiable(i)) return static_cast<int32_t>(i);
    }
    return Saved::intermediate;
  }

  Ref<Node> record() {
    for (Saved& each : saved_) {
      if (!each.tensor) continue;
      if (each.role == Saved::intermediate) {
        each.role = role_of(*each.tensor);
      } else if (each.tensor->node != nullptr) {
        each.tensor = alias(*each.tensor);
      }
    }
    return make_node(op_, arguments_.values(), arguments_.inputs(), outputs_.size(), {saved_.data(), saved_.size()},
                     std::move(state_));
  }

  const Implementation& op_;
  const Arguments& arguments_;
  Handles& outputs_;
  SmallVector<uint8_t> needs_grad_;
  SmallVector<Saved, 4> saved_;
  SmallVector<const TensorImpl*, 2> recycled_;
  State state_;
  bool recorded_ = false;
};

/// The same call, in anomaly mode.
void call_observed(const Implementation& op, std::span<const bp_value> given, Handles& outputs) {
  const CallSiteScope site;
  Arguments arguments;
  arguments.bind(op, given);

  const bool watches = watches_for_anomalies() && !has_nan(arguments.inputs());
  ForwardFrame(op, arguments, outputs).run();

  if (watches && has_nan({outputs.data(), outputs.size()})) fail_with_anomaly();
}

}  // namespace

void call_operator(const Implementation& op, std::span<const bp_value> args, Handles& outputs) {
  try {
    if (this_thread.detects_anomalies) [[unlikely]] {
      return call_observed(op, args, outputs);
    }
    Arguments arguments;
    arguments.bind(op, args);
    ForwardFrame(op, arguments, outputs).run();
  } catch (const Error& error) {
    fail(op.name(), ": ", error.what());
  }
}

}  // namespace backplane::core
