#include "graph/checkpoint.hpp"

#include "errors.hpp"
#include "graph/digest.hpp"
#include "graph/extras.hpp"

namespace backplane::core {

class Checkpoint : public std::enable_shared_from_this<Checkpoint> {
 public:
  Checkpoint(bp_status (*body)(void*), State user) : body_(body), user_(std::move(user)) {}

  void run_first() {
    CheckpointRun first(mutex_, nullptr);
    run(first, this_thread.mode.first_order);
    digests_ = std::move(first.digests);
    draws_ = std::move(first.draws);
    restored_.resize(digests_.size());
    inner_.assign(first.inner.begin(), first.inner.end());
    take_over(first);
    // One that saved nothing is never run again, and need not be found again either.
    if (first.outer() != nullptr && !(digests_.empty() && inner_.empty()))
      first.outer()->inner.push_back(shared_from_this());
  }

  std::unique_ptr<Restored> take(std::size_t place) {
    const std::scoped_lock lock(*mutex_);
    if (!restored_[place]) recompute();
    return std::move(restored_[place]);
  }

 private:
  void run(CheckpointRun& run, std::atomic<bool>* first_order) const {
    const ModeScope mode({mode_.recording, mode_.in_operator, mode_.inference, first_order});
    const CheckpointScope scope(&run);
    run_callback([&] { return body_(user_->get()); });
    require(!run.ran_out_of_memory, ErrorKind::out_of_memory,
            "out of memory for the random numbers of a checkpointed function");
  }

  /// From here on, what a run's nodes saved and what its inner checkpoints were given comes from recompute().
  void take_over(CheckpointRun& run) {
    for (std::size_t place = 0; place < run.nodes.size(); ++place) drop_saved(*run.nodes[place], place);
    for (std::size_t place = 0; place < run.inner.size(); ++place) {
      Checkpoint& inner = *run.inner[place];
      inner.outer_ = shared_from_this();
      inner.place_in_outer_ = place;
      inner.user_.reset();
    }
  }

  void drop_saved(Node& node, std::size_t place) {
    Extras& extras = extras_of(node);
    // No pass runs it, and it would keep the function's arguments, and through them every earlier checkpoint.
    if (extras.has_forgotten) return;
    for (const bp_tensor* handle : node.saved) {
      const TensorImpl* tensor = impl(handle);
      const auto is_its_edge = [&](const Edge& edge) {
        return edge.node == tensor->node && edge.output == tensor->output;
      };
      const bool is_input =
          tensor != nullptr && tensor->requires_grad() && std::ranges::any_of(node.edges, is_its_edge);
      extras.saved_edges.push_back(is_input ? Edge{tensor->node, {tensor->output}} : Edge{});
    }
    extras.checkpoint = shared_from_this();
    extras.place_in_checkpoint = place;
    node.checkpointed = true;
    node.free_saved();
  }

  static std::unique_ptr<Restored> take_saved(Node& node) {
    node.require_saved_unchanged();
    auto restored = std::make_unique<Restored>();
    restored->tensors.reset(node.saved.size());
    for (std::size_t i = 0; i < node.saved.size(); ++i) {
      if (node.saved[i] != nullptr) restored->tensors.put(i, alias(*impl(node.saved[i])));
    }
    restored->state = std::move(node.state);
    if (node.owns_op) restored->closure = node.op;
    return restored;
  }

  /// Restores what this one's nodes saved, and the arguments of the checkpoints inside it, `asking` among them.
  void recompute(Checkpoint* asking = nullptr) {
    if (!user_) outer_->recompute(this);
    CheckpointRun again(mutex_, &draws_);
    run(again, nullptr);
    if (outer_) user_.reset();
    require(again.digests == digests_ && again.inner.size() == inner_.size(), ErrorKind::stale_saved_tensor,
            "a checkpointed function made other calls, or saw other values, when it ran again: something that it reads "
            "has been overwritten, or a variable that it captures by reference has changed");
    for (std::size_t place = 0; place < digests_.size(); ++place) restored_[place] = take_saved(*again.nodes[place]);
    for (std::size_t place = 0; place < inner_.size(); ++place) {
      const bool is_asking = asking != nullptr && asking->place_in_outer_ == place;
      if (const std::shared_ptr<Checkpoint> inner = is_asking ? asking->shared_from_this() : inner_[place].lock()) {
        inner->body_ = again.inner[place]->body_;
        inner->user_ = std::move(again.inner[place]->user_);
      }
    }
    // Those arguments keep this run's graph alive, and it must not keep its states.
    if (!inner_.empty()) take_over(again);
  }

  bp_status (*body_)(void*);
  /// The function and its arguments. One that is inside another has them only from that one's run until its own.
  std::optional<State> user_;
  /// Whoever is not recording wants the function's value, which must be the one that it has while recording.
  Mode mode_{this_thread.mode.recording, this_thread.mode.in_operator, !this_thread.mode.recording};
  std::vector<uint64_t> digests_;
  std::vector<uint64_t> draws_;
  std::vector<std::unique_ptr<Restored>> restored_;
  std::vector<std::weak_ptr<Checkpoint>> inner_;
  std::shared_ptr<Checkpoint> outer_;
  std::size_t place_in_outer_ = 0;
  /// One for a whole nest, whose members restore each other.
  std::shared_ptr<CallbackMutex> mutex_ = this_thread.checkpoint != nullptr
                                              ? this_thread.checkpoint->mutex
                                              : std::make_shared<CallbackMutex>("running this checkpoint again");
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
  std::make_shared<Checkpoint>(body, std::move(user))->run_first();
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
