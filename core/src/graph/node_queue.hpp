#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "graph/node.hpp"
#include "tensor/memory.hpp"

namespace backplane::core {

/// A priority queue of the nodes that have gradients waiting: a heap to take the newest, and a hash table to find any.
/// The very newest usually waits outside both, so that a chain of nodes never touches them.
class NodeQueue {
 public:
  /// A gradient for each output of the node follows it in the same block.
  struct Item {
    Node* node;
    uint64_t order;
    Item* next_in_bucket;

    std::span<TensorRef> grads() { return {reinterpret_cast<TensorRef*>(this + 1), node->output_count}; }
  };
  struct Release {
    void operator()(Item* item) const noexcept {
      std::ranges::destroy(item->grads());
      free_block(item, bytes_for(*item->node));
    }
  };
  using Taken = std::unique_ptr<Item, Release>;

  NodeQueue() = default;
  NodeQueue(const NodeQueue&) = delete;
  NodeQueue& operator=(const NodeQueue&) = delete;
  ~NodeQueue() {
    if (newest_ != nullptr) Release()(newest_);
    std::ranges::for_each(heap_, Release());
  }

  bool empty() const { return newest_ == nullptr && heap_.empty(); }

  Item* find(const Node& node) {
    if (newest_ != nullptr && newest_->node == &node) return newest_;
    if (node.order > heap_order_) return nullptr;
    Item* item = bucket(node.order);
    while (item != nullptr && item->node != &node) item = item->next_in_bucket;
    return item;
  }

  Item& find_or_add(Node& node) {
    if (Item* found = find(node)) return *found;
    const bool is_newest = node.order > (newest_ != nullptr ? newest_->order : heap_order_);
    if ((newest_ != nullptr || !is_newest) && heap_.size() == heap_.capacity()) grow();
    auto* item = new (allocate_block(bytes_for(node))) Item{&node, node.order, nullptr};
    std::ranges::uninitialized_default_construct(item->grads());
    if (Item* older = is_newest ? std::exchange(newest_, item) : item) push(older);
    return *item;
  }

  Taken take_newest() { return Taken(newest_ != nullptr ? std::exchange(newest_, nullptr) : pop()); }

 private:
  static constexpr int first_bits = 4;

  static std::size_t bytes_for(const Node& node) { return sizeof(Item) + node.output_count * sizeof(TensorRef); }

  // Fibonacci hashing, since a loop's nodes are evenly spaced in order.
  Item*& bucket(uint64_t order) { return buckets_[order * 0x9E3779B97F4A7C15 >> (64 - bits_)]; }
  void link(Item* item) { item->next_in_bucket = std::exchange(bucket(item->order), item); }

  [[gnu::noinline]] void push(Item* item) {
    link(item);
    heap_.push_back(item);
    std::ranges::push_heap(heap_, {}, &Item::order);
    heap_order_ = heap_.front()->order;
  }

  [[gnu::noinline]] Item* pop() {
    std::ranges::pop_heap(heap_, {}, &Item::order);
    Item* item = heap_.back();
    heap_.pop_back();
    heap_order_ = heap_.empty() ? 0 : heap_.front()->order;
    Item** place = &bucket(item->order);
    while (*place != item) place = &(*place)->next_in_bucket;
    *place = item->next_in_bucket;
    return item;
  }

  [[gnu::noinline]] void grow() {
    heap_.reserve(std::max(2 * heap_.size(), buckets_.size()));
    if (heap_.capacity() <= buckets_.size()) return;
    std::vector<Item*>(buckets_.size() * 2).swap(buckets_);
    ++bits_;
    for (Item* item : heap_) link(item);
  }

  /// Null, or newer than all in the heap.
  Item* newest_ = nullptr;
  std::vector<Item*> heap_;
  /// The highest order in the heap, or 0.
  uint64_t heap_order_ = 0;
  int bits_ = first_bits;
  std::vector<Item*> buckets_ = std::vector<Item*>(std::size_t{1} << first_bits);
};

}  // namespace backplane::core
