#include "graph/node.hpp"

#include <algorithm>
#include <backplane/detail/adapter.hpp>
#include <cstring>
#include <unordered_set>

#include "graph/extras.hpp"
#include "tensor/memory.hpp"

namespace backplane::core {
namespace {

/// Deals out the arrays that follow a node. Every type here has the alignment of a pointer.
class Carver {
 public:
  explicit Carver(Node* node) : next_(reinterpret_cast<std::byte*>(node + 1)) {}

  template <class T>
  std::span<T> take(std::size_t count) {
    return {reinterpret_cast<T*>(std::exchange(next_, next_ + count * sizeof(T))), count};  // NOLINT(*-sizeof-*)
  }

 private:
  std::byte* next_;
};

std::size_t payload_bytes(const bp_value& value) {
  if (value.kind == BP_KIND_STRING) return value.count;
  return value.kind == BP_KIND_INT_LIST || value.kind == BP_KIND_FLOAT_LIST ? value.count * sizeof(int64_t) : 0;
}

std::size_t payload_words(const bp_value& value) {
  return (payload_bytes(value) + sizeof(int64_t) - 1) / sizeof(int64_t);
}

const bp_value* copy_settings(std::span<const bp_value> args, Carver& carver) {
  const std::span<bp_value> copies = carver.take<bp_value>(args.size());
  for (std::size_t i = 0; i < args.size(); ++i) {
    // A list of tensors keeps its length, from which the inputs are named.
    copies[i] = detail::is_tensor_kind(args[i].kind) ? bp_value{BP_KIND_NONE, 0, args[i].count, {}} : args[i];
    if (payload_bytes(args[i]) == 0) continue;
    int64_t* payload = carver.take<int64_t>(payload_words(args[i])).data();
    std::memcpy(payload, args[i].as.integers, payload_bytes(args[i]));
    copies[i].as.integers = payload;
  }
  return copies.data();
}

Node* allocate_node(Node::Kind kind, const Implementation& op, std::size_t trailing_bytes) {
  auto* node = new (allocate_block(sizeof(Node) + trailing_bytes)) Node;
  node->kind = kind;
  node->op = &op;
  node->bytes = sizeof(Node) + trailing_bytes;
  return node;
}

Edge edge_to(Node* node, uint32_t output) {
  intrusive_ptr_add_ref(node);
  this_thread.clock = std::max(this_thread.clock, node->order);
  return {node, output};
}

Edge edge_to(const bp_tensor* handle) {
  const TensorImpl* tensor = impl(handle);
  if (tensor != nullptr && tensor->requires_grad()) return edge_to(tensor->node, tensor->output);
  if (tensor == nullptr || tensor->rank > 0) return {nullptr, 0};
  return {nullptr, 0,
          dispatch(tensor->type(), [&]<class T> { return static_cast<double>(*static_cast<T*>(tensor->data)); })};
}

/// The user's own leaf tensor is never saved: see Leaf.
TensorRef graph_alias(const TensorImpl& leaf) {
  TensorRef stand_in = alias(leaf);
  if (leaf.requires_grad()) attach(*stand_in, Ref<Node>(leaf.node), 0);
  return stand_in;
}

void free_node(Node* node) noexcept {
  node->free_saved();
  delete node->extras.load(std::memory_order_relaxed);
  for (const Edge& edge : node->edges) {
    if (edge.node != nullptr) intrusive_ptr_release(edge.node);
  }
  const std::size_t bytes = node->bytes;
  if (node->kind == Node::Kind::leaf) {
    static_cast<Leaf*>(node)->~Leaf();
  } else {
    node->~Node();
  }
  free_block(node, bytes);
}

}  // namespace

void Node::require_saved_unchanged() const {
  for (std::size_t i = 0; i < saved.size(); ++i) {
    if (saved[i] == nullptr) continue;
    require(*saved[i]->version == saved_records[i].version, "a tensor of shape ", impl(saved[i])->dims(),
            " that the forward saved has been overwritten since");
  }
}

void Node::free_saved() noexcept {
  for (bp_tensor*& tensor : saved) adopt(impl(std::exchange(tensor, nullptr)));
  state = {};
}

void Leaf::abandon() noexcept {
  TensorRef dropped;
  const std::scoped_lock lock(mutex);
  abandoned = true;
  dropped.swap(grad);
}

// Freeing a node frees the nodes before it, through edges, saved tensors and state. A queue keeps the stack flat.
void destroy(Node* node) noexcept {
  ThreadState& thread = this_thread;
  node->next_dead = std::exchange(thread.dead_nodes, node);
  if (std::exchange(thread.freeing_nodes, true)) return;
  while (thread.dead_nodes != nullptr) free_node(std::exchange(thread.dead_nodes, thread.dead_nodes->next_dead));
  thread.freeing_nodes = false;
}

Ref<Node> make_node(const Implementation& op, std::span<const bp_value> args, std::span<bp_tensor* const> inputs,
                    std::size_t output_count, std::span<Saved> saved, State state) {
  std::size_t bytes =
      inputs.size() * (sizeof(Edge) + sizeof(bp_input)) + saved.size() * (sizeof(void*) + sizeof(SavedRecord));
  for (const bp_tensor* input : inputs) bytes += input != nullptr ? input->rank * sizeof(int64_t) : 0;
  if (op.blank_args.empty()) {
    for (const bp_value& value : args) bytes += sizeof(bp_value) + payload_words(value) * sizeof(int64_t);
  }
  for (Saved& each : saved) {
    if (each.tensor && each.tensor->owns_leaf) each.tensor = graph_alias(*each.tensor);
  }

  Node* node = allocate_node(Node::Kind::call, op, bytes);
  Carver carver(node);
  node->output_count = static_cast<uint32_t>(output_count);
  node->args = op.blank_args.empty() ? copy_settings(args, carver) : op.blank_args.data();
  node->edges = carver.take<Edge>(inputs.size());
  const std::span<bp_input> described = carver.take<bp_input>(inputs.size());
  node->inputs = described.data();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    node->edges[i] = edge_to(inputs[i]);
    described[i] = {};
    if (inputs[i] == nullptr) continue;
    int64_t* shape = carver.take<int64_t>(inputs[i]->rank).data();
    for (int32_t dim = 0; dim < inputs[i]->rank; ++dim) shape[dim] = inputs[i]->shape[dim];
    described[i] = {shape, inputs[i]->rank, inputs[i]->dtype};
  }
  node->order = ++this_thread.clock;

  node->has_saved = state.get() != nullptr;
  node->state = std::move(state);
  node->saved = carver.take<bp_tensor*>(saved.size());
  const std::span<SavedRecord> records = carver.take<SavedRecord>(saved.size());
  node->saved_records = records.data();
  for (std::size_t i = 0; i < saved.size(); ++i) {
    node->has_saved = node->has_saved || saved[i].tensor;
    records[i] = {saved[i].tensor ? *saved[i].tensor->version : 0, saved[i].role};
    node->saved[i] = saved[i].tensor.detach();
  }

  Ref<Node> owned = adopt(node);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    // A leaf's node has its name already.
    if (inputs[i] == nullptr || !impl(inputs[i])->name ||
        (impl(inputs[i])->owns_leaf && impl(inputs[i])->requires_grad()))
      continue;
    extras_of(*node).input_names.resize(inputs.size());
    extras_of(*node).input_names[i] = impl(inputs[i])->name;
  }
  return owned;
}

Ref<Node> make_first_order_node(Node& source, std::span<bp_tensor* const> upstream) {
  // No gradient passes these edges. They show a pass which of its inputs the result depends on.
  Node* node = allocate_node(Node::Kind::first_order, *source.op, 2 * upstream.size() * sizeof(Edge));
  node->edges = Carver(node).take<Edge>(2 * upstream.size());
  for (std::size_t i = 0; i < upstream.size(); ++i) {
    node->edges[2 * i] = edge_to(&source, static_cast<uint32_t>(i));
    node->edges[2 * i + 1] = edge_to(upstream[i]);
  }
  node->order = ++this_thread.clock;
  return adopt(node);
}

Ref<Node> make_leaf() {
  auto* leaf = new (allocate_block(sizeof(Leaf))) Leaf;
  leaf->kind = Node::Kind::leaf;
  leaf->bytes = sizeof(Leaf);
  leaf->order = ++this_thread.clock;
  return adopt<Node>(leaf);
}

Extras& extras_of(Node& node) {
  Extras* existing = node.extras.load(std::memory_order_acquire);
  if (existing != nullptr) return *existing;
  auto made = std::make_unique<Extras>();
  return node.extras.compare_exchange_strong(existing, made.get()) ? *made.release() : *existing;
}

std::vector<Node*> reachable_nodes(std::span<Node* const> roots, uint64_t oldest) {
  std::vector<Node*> found;
  std::unordered_set<Node*> seen;
  const auto visit = [&](Node* node) {
    if (node != nullptr && node->order >= oldest && seen.insert(node).second) found.push_back(node);
  };
  std::ranges::for_each(roots, visit);
  for (std::size_t next = 0; next < found.size(); ++next) {  // NOLINT(modernize-loop-convert): `found` grows
    for (const Edge& edge : found[next]->edges) visit(edge.node);
  }
  std::ranges::stable_sort(found, {}, &Node::order);
  return found;
}

}  // namespace backplane::core
