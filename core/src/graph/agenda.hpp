#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "graph/node.hpp"
#include "tensor/memory.hpp"

namespace backplane::core {

/// The nodes for which a pass has gradients waiting: a heap to take the newest, and a hash table to find any.
class Agenda {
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

  Agenda() = default;
  Agenda(const Agenda&) = delete;
  Agenda& operator=(const Agenda&) = delete;
  ~Agenda() { std::ranges::for_each(heap_, Release()); }

  bool empty() const { return heap_.empty(); }

  Item* find(const Node& node) {
    Item* item = bucket(node.order);
    while (item != nullptr && item->node != &node) item = item->next_in_bucket;
    return item;
  }

  Item& find_or_add(Node& node) {
    if (Item* found = find(node)) return *found;
    if (heap_.size() == heap_.capacity()) grow();
    auto* item = new (allocate_block(bytes_for(node))) Item{&node, node.order, nullptr};
    std::ranges::uninitialized_default_construct(item->grads());
    link(item);
    heap_.push_back(item);
    std::ranges::push_heap(heap_, {}, &Item::order);
    return *item;
  }

  Taken take_newest() {
    std::ranges::pop_heap(heap_, {}, &Item::order);
    Item* item = heap_.back();
    heap_.pop_back();
    Item** place = &bucket(item->order);
    while (*place != item) place = &(*place)->next_in_bucket;
    *place = item->next_in_bucket;
    return Taken(item);
  }

 private:
  static constexpr int first_bits = 4;

  static std::size_t bytes_for(const Node& node) { return sizeof(Item) + node.output_count * sizeof(TensorRef); }

  // Fibonacci hashing, since a loop's nodes are evenly spaced in order.
  Item*& bucket(uint64_t order) { return buckets_[order * 0x9E3779B97F4A7C15 >> (64 - bits_)]; }
  void link(Item* item) { item->next_in_bucket = std::exchange(bucket(item->order), item); }

  void grow() {
    heap_.reserve(std::max(2 * heap_.size(), buckets_.size()));
    if (heap_.capacity() <= buckets_.size()) return;
    std::vector<Item*>(buckets_.size() * 2).swap(buckets_);
    ++bits_;
    for (Item* item : heap_) link(item);
  }

  std::vector<Item*> heap_;
  int bits_ = first_bits;
  std::vector<Item*> buckets_ = std::vector<Item*>(std::size_t{1} << first_bits);
};

}  // namespace backplane::core
