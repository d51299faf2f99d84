#include "graph/checkpoint.hpp"

#include "errors.hpp"
#include "graph/digest.hpp"
#include "graph/extras.hpp"

namespace backplane::core {

class Checkpoint {
 public:
  Checkpoint(bp_status (*body)(void*), State user) : body_(body), user_(std::move(user)) {}

  void run(CheckpointRun& run) const {
    const CheckpointScope scope(&run);
    run_callback([&] { return body_(user_.get()); });
    require(!run.ran_out_of_memory, ErrorKind::out_of_memory,
            "out of memory for the random numbers of a checkpointed function");
  }

  /// Takes over what is needed to repeat the first run.
  void remember(CheckpointRun& first) {
    digests_ = std::move(first.digests);
    draws_ = std::move(first.draws);
    restored_.resize(digests_.size());
  }

  std::unique_ptr<Restored> take(std::size_t place) {
    const std::scoped_lock lock(mutex_);
    if (!restored_[place]) recompute();
    return std::move(restored_[place]);
  }

 private:
  void recompute() {
    CheckpointRun again(&draws_);
    {
      const ModeScope mode(mode_);
      run(again);
    }
    require(again.digests == digests_, ErrorKind::stale_saved_tensor,
            "a checkpointed function made other calls, or saw other values, when it ran again: something that it reads "
            "has been overwritten, or a variable that it captures by reference has changed");
    for (std::size_t place = 0; place < digests_.size(); ++place) {
      Node& node = *again.nodes[place];
      node.require_saved_unchanged();
      auto restored = std::make_unique<Restored>();
      restored->tensors.reset(node.saved.size());
      for (std::size_t i = 0; i < node.saved.size(); ++i) {
        if (node.saved[i] != nullptr) restored->tensors.put(i, alias(*impl(node.saved[i])));
      }
      restored->state = std::move(node.state);
      if (node.owns_op) restored->closure = node.op;
      restored_[place] = std::move(restored);
    }
  }

  bp_status (*body_)(void*);
  State user_;
  Mode mode_{this_thread.mode.recording, this_thread.mode.in_operator};
  std::vector<uint64_t> digests_;
  std::vector<uint64_t> draws_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Restored>> restored_;
};

void CheckpointRun::note_node(const Ref<Node>& node, std::span<bp_tensor* const> inputs) {
  if (!node->has_saved) return;
  Digest digest;
  digest.add(*node->op);
  for (const bp_tensor* tensor : node->saved) digest.add(tensor);
  // Opaque state cannot be read, but it was made from the inputs.
  for (const bp_tensor* tensor : node->state.get() != nullptr ? inputs : inputs.first(0)) digest.add(tensor);
  nodes.push_back(node);
  digests.push_back(digest.value());
}

uint64_t CheckpointRun::note_draw(uint64_t bits) noexcept {
  try {
    draws.push_back(bits);
  } catch (const std::bad_alloc&) {
    ran_out_of_memory = true;
  }
  return bits;
}

std::optional<uint64_t> CheckpointRun::replayed_draw() {
  if (replay_ == nullptr || replayed_ == replay_->size()) return std::nullopt;
  return (*replay_)[replayed_++];
}

void run_checkpointed(bp_status (*body)(void*), State user) {
  const auto checkpoint = std::make_shared<Checkpoint>(body, std::move(user));
  CheckpointRun first(nullptr);
  checkpoint->run(first);
  checkpoint->remember(first);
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
