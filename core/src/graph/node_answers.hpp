#pragma once

#include <bit>
#include <optional>
#include <vector>

#include "graph/node.hpp"

namespace backplane::core {

/// A yes or a no for some nodes: a hash table with open addressing. A pass never looks back, so when the table is full
/// it forgets the nodes that the pass has left behind, and mostly stays small.
class NodeAnswers {
 public:
  std::optional<bool> find(const Node& node) const {
    const Slot& slot = slots_[place_of(&node)];
    return slot.node != nullptr ? std::optional(slot.answer) : std::nullopt;
  }

  void set(const Node& node, bool answer) {
    if (2 * ++count_ > slots_.size()) rebuild();
    slots_[place_of(&node)] = {&node, answer};
  }

  void allow_forgetting_above(uint64_t order) { highest_needed_ = order; }

 private:
  struct Slot {
    const Node* node = nullptr;
    bool answer = false;
  };
  static constexpr std::size_t min_slots = 32;

  /// The node's slot, or the free one that it would take.
  std::size_t place_of(const Node* node) const {
    std::size_t place = reinterpret_cast<uintptr_t>(node) * 0x9E3779B97F4A7C15 >> shift_;
    while (slots_[place].node != node && slots_[place].node != nullptr) place = (place + 1) & (slots_.size() - 1);
    return place;
  }

  [[gnu::noinline]] void rebuild() {
    std::vector<Slot> kept = std::move(slots_);
    std::erase_if(kept, [&](const Slot& slot) { return slot.node == nullptr || slot.node->order > highest_needed_; });
    count_ = kept.size() + 1;
    slots_.assign(std::max(min_slots, std::bit_ceil(3 * count_)), Slot());
    shift_ = 64 - std::countr_zero(slots_.size());
    for (const Slot& slot : kept) slots_[place_of(slot.node)] = slot;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(min_slots);
  int shift_ = 64 - std::countr_zero(min_slots);
  std::size_t count_ = 0;
  uint64_t highest_needed_ = UINT64_MAX;
};

}  // namespace backplane::core
