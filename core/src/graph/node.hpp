// The recorded graph. Tensors own nodes, and nodes own only what is older, so there are no cycles.
#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "operators/frame.hpp"
#include "tensor/tensor.hpp"

namespace backplane::core {

/// Where an input's gradient goes. `node` is owned, and null for an input that needs none.
struct Edge {
  Node* node;
  uint32_t output;
  /// The value of a constant of rank 0, for printing.
  double constant = 0;
};

struct Saved {
  /// A role of 0 or more is the number of the output that was saved.
  static constexpr int32_t as_is = -1;
  static constexpr int32_t intermediate = -2;

  TensorRef tensor;
  int32_t role;
};

struct SavedRecord {
  uint64_t version;
  int32_t role;
};

struct Extras;

/// One recorded call. Its arrays follow it in the same block.
struct Node {
  enum class Kind : uint8_t {
    call,
    leaf,
    /// Stands for a result of `op`'s backward whose derivative is unknown: a gradient that reaches it is an error.
    first_order
  };

  RefCount refs{};
  Kind kind = Kind::call;
  /// Whether there is anything that a backward frees, and whether one has.
  bool has_saved = false;
  std::atomic<bool> spent = false;
  /// What it saved has been dropped, and is computed again when it is needed.
  bool checkpointed = false;
  uint32_t output_count = 1;
  std::size_t bytes = 0;
  /// Higher than that of every node that it has an edge to.
  uint64_t order = 0;
  const Implementation* op = nullptr;
  std::span<Edge> edges{};
  const bp_input* inputs = nullptr;
  const bp_value* args = nullptr;
  std::span<bp_tensor*> saved{};
  const SavedRecord* saved_records = nullptr;
  State state{};
  /// Owned; null for nearly every node.
  std::atomic<Extras*> extras = nullptr;
  Node* next_dead = nullptr;

  void require_saved_unchanged() const;
  void free_saved() noexcept;
};

/// A leaf's gradient. Graphs hold this and not the user's tensor, whose end frees the gradient: so a differentiable
/// gradient, which holds its own leaf's node, makes no lasting cycle.
struct Leaf : Node {
  std::mutex mutex;
  TensorRef grad;
  /// The user's tensor has gone, and no gradient is kept any more.
  bool abandoned = false;
  std::atomic<bool> wants_grad = false;
  std::shared_ptr<const std::string> name;
  /// What graphs save in place of the user's tensor. It holds this node, until abandon() drops it.
  TensorRef stand_in;

  [[gnu::noinline]] void abandon() noexcept;
};

void destroy(Node* node) noexcept;
inline void intrusive_ptr_add_ref(Node* node) noexcept { node->refs.increment(); }
inline void intrusive_ptr_release(Node* node) noexcept {
  if (node->refs.decrement()) destroy(node);
}

/// None of `saved` is a user's own leaf.
Ref<Node> make_node(const Implementation& op, std::span<const bp_value> args, std::span<bp_tensor* const> inputs,
                    std::size_t output_count, std::span<Saved> saved, State state);
/// For what `source`'s backward made from its saved tensors and `upstream`, in a way that was not recorded.
Ref<Node> make_first_order_node(Node& source, std::span<bp_tensor* const> upstream);
/// Makes a tensor that has no node yet the user's own leaf.
void make_leaf(TensorImpl& tensor);
/// The user's own leaf tensor is never saved: see Leaf.
TensorRef stand_in_for(const TensorImpl& leaf);

/// Makes a tensor that has no node yet an output of `node`.
inline void attach(TensorImpl& tensor, Ref<Node> node, std::size_t output) {
  tensor.node = node.detach();
  tensor.output = static_cast<uint32_t>(output);
  tensor.flags |= BP_TENSOR_REQUIRES_GRAD;
}

/// Every node that `roots` lead to whose order is at least `oldest`, oldest first.
std::vector<Node*> reachable_nodes(std::span<Node* const> roots, uint64_t oldest = 0);

}  // namespace backplane::core
