#include "graph/checkpoint.hpp"

#include "errors.hpp"
#include "graph/extras.hpp"

namespace backplane::core {

class Checkpoint {
 public:
  Checkpoint(bp_status (*body)(void*), State user) : body_(body), user_(std::move(user)) {}

  void run(CheckpointRun& run) const {
    const CheckpointScope scope(&run);
    run_callback([&] { return body_(user_.get()); });
  }

  /// Takes over what is needed to repeat the first run.
  void remember(CheckpointRun& first) {
    for (const Ref<Node>& node : first.nodes) calls_.push_back(call_of(*node));
    reads_ = std::move(first.reads);
    draws_ = std::move(first.draws);
    restored_.resize(calls_.size());
  }

  std::unique_ptr<Restored> take(std::size_t place) {
    const std::scoped_lock lock(mutex_);
    if (!restored_[place]) recompute();
    return std::move(restored_[place]);
  }

 private:
  /// Enough of a node to notice a second run that differs, and to keep its backward inside its tensors.
  static std::string call_of(const Node& node) {
    std::string call = message(node.op->name(), ' ', node.saved.size());
    for (const bp_input& input : std::span(node.inputs, node.edges.size())) {
      call += message(' ', input.dtype, Dims(input.shape, static_cast<std::size_t>(input.rank)));
    }
    return call;
  }

  void recompute() {
    for (const auto& [tensor, version] : reads_) {
      require(*tensor->version == version, "a tensor of shape ", tensor->dims(),
              " that a checkpointed function reads has been overwritten since");
    }
    CheckpointRun again(&draws_);
    {
      const ModeScope mode(mode_);
      run(again);
    }
    require(std::ranges::equal(again.nodes, calls_, {}, [](const Ref<Node>& node) { return call_of(*node); }),
            "a checkpointed function made other calls when it ran again");
    for (std::size_t place = 0; place < calls_.size(); ++place) {
      Node& node = *again.nodes[place];
      auto restored = std::make_unique<Restored>();
      restored->tensors.reset(node.saved.size());
      for (std::size_t i = 0; i < node.saved.size(); ++i) {
        if (node.saved[i] != nullptr) restored->tensors.put(i, alias(*impl(node.saved[i])));
      }
      restored->state = std::move(node.state);
      restored_[place] = std::move(restored);
    }
  }

  bp_status (*body_)(void*);
  State user_;
  Mode mode_{this_thread.mode.recording, this_thread.mode.in_operator};
  std::vector<std::string> calls_;
  std::vector<CheckpointRun::Read> reads_;
  std::vector<uint64_t> draws_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Restored>> restored_;
};

void CheckpointRun::note_read(const TensorImpl& tensor) {
  if (replay_ == nullptr && known_.insert(tensor.storage).second) reads.push_back({alias(tensor), *tensor.version});
}

void CheckpointRun::note_reads(std::span<const bp_value> args) {
  for (const bp_value& value : args) {
    if (value.kind == BP_KIND_TENSOR) note_read(*impl(value.as.tensor));
    for (uint32_t i = 0; value.kind == BP_KIND_TENSOR_LIST && i < value.count; ++i)
      note_read(*impl(value.as.tensors[i]));
  }
}

void CheckpointRun::note_results(std::span<bp_tensor* const> results) {
  for (const bp_tensor* result : results) known_.insert(impl(result)->storage);
}

std::optional<uint64_t> CheckpointRun::replayed_draw() {
  if (replay_ == nullptr || replayed_ == replay_->size()) return std::nullopt;
  return (*replay_)[replayed_++];
}

void run_checkpointed(bp_status (*body)(void*), State user) {
  const auto checkpoint = std::make_shared<Checkpoint>(body, std::move(user));
  CheckpointRun first(nullptr);
  checkpoint->run(first);
  // What nobody else holds was made inside, as zeros or noise are, and can no longer be overwritten.
  const auto is_unreachable = [](const CheckpointRun::Read& read) { return read.tensor->storage->refs.is_one(); };
  for (std::size_t place = 0; place < first.nodes.size(); ++place) {
    Node& node = *first.nodes[place];
    Extras& extras = extras_of(node);
    for (const bp_tensor* handle : node.saved) {
      const TensorImpl* tensor = impl(handle);
      const auto is_its_edge = [&](const Edge& edge) {
        return edge.node == tensor->node && edge.output == tensor->output;
      };
      const bool is_input =
          tensor != nullptr && tensor->requires_grad() && std::ranges::any_of(node.edges, is_its_edge);
      extras.saved_edges.push_back(is_input ? Edge{tensor->node, tensor->output} : Edge{nullptr, 0});
    }
    extras.checkpoint = checkpoint;
    extras.place_in_checkpoint = place;
    node.checkpointed = true;
    node.free_saved();
  }
  std::erase_if(first.reads, is_unreachable);
  checkpoint->remember(first);
}

std::unique_ptr<Restored> restore_saved(Node& node) {
  const Extras& extras = extras_of(node);
  std::unique_ptr<Restored> restored = extras.checkpoint->take(extras.place_in_checkpoint);
  for (std::size_t i = 0; i < extras.saved_edges.size(); ++i) {
    const Edge& edge = extras.saved_edges[i];
    if (edge.node != nullptr && restored->tensors[i] != nullptr)
      attach(*restored->tensors[i], Ref<Node>(edge.node), edge.output);
  }
  return restored;
}

}  // namespace backplane::core
