// Finds which inputs each output depends on, from the tape.
#pragma once

#include <algorithm>
#include <backplane/ad/tape.hpp>
#include <map>

namespace backplane::ad::detail {

/// For each row, its columns in rising order.
using Pattern = std::vector<std::vector<uint32_t>>;

inline Pattern transposed(const Pattern& rows, std::size_t column_count) {
  Pattern columns(column_count);
  for (uint32_t row = 0; row < rows.size(); ++row) {
    for (const uint32_t column : rows[row]) columns[column].push_back(row);
  }
  return columns;
}

/// A set of inputs that is sorted only when it has doubled, so that a sum of n terms takes n log n steps and not n^2.
class InputSet {
 public:
  InputSet() = default;
  explicit InputSet(uint32_t input) : items_{input} {}

  /// The smaller set is added to the larger.
  void add(InputSet other) {
    if (other.items_.size() > items_.size()) std::swap(*this, other);
    items_.insert(items_.end(), other.items_.begin(), other.items_.end());
    if (items_.size() > 2 * sorted_count_) sorted();
  }

  const std::vector<uint32_t>& sorted() {
    if (sorted_count_ == items_.size()) return items_;
    std::ranges::sort(items_);
    items_.erase(std::ranges::unique(items_).begin(), items_.end());
    sorted_count_ = items_.size();
    return items_;
  }

 private:
  std::vector<uint32_t> items_;
  std::size_t sorted_count_ = 0;
};

/// Each entry's set is the union of its operands' sets. It is freed, or moved on, when its last user has taken it.
template <class V>
class TapeSparsity {
 public:
  static Pattern of(const BasicTape<V>& tape, std::span<const BasicReal<V>> outputs) {
    tape.require_own(outputs);
    TapeSparsity sets(tape);
    for (const BasicReal<V>& output : outputs) ++sets.users_[Tape::entry_of(output)];
    sets.count_users();
    sets.propagate();
    Pattern rows;
    for (const BasicReal<V>& output : outputs) rows.push_back(sets.take(Tape::entry_of(output)).sorted());
    return rows;
  }

 private:
  using Tape = BasicTape<V>;

  explicit TapeSparsity(const Tape& tape)
      : tape_(tape),
        entries_(tape.state().entries, tape.state().size()),
        users_(entries_.size()),
        sets_(entries_.size()) {
    for (const auto& call : tape.calls_) call_at_.emplace(call.first_result, &call);
  }

  /// The first result of an external call depends on all its arguments, and the other results on the first.
  template <class Visit>
  void for_each_operand(std::size_t entry, Visit visit) const {
    if (entries_[entry].a() != entry) {
      visit(entries_[entry].a());
      visit(entries_[entry].b());
      return;
    }
    const auto after = call_at_.upper_bound(entry);
    if (after == call_at_.begin()) return;
    const auto& call = *std::prev(after)->second;
    if (entry == call.first_result) {
      for (const Origin<V>& argument : call.arguments) visit(index_of(argument.id));
    } else if (entry < call.first_result + call.result_count) {
      visit(call.first_result);
    }
  }

  /// An entry that no output depends on has no users, and uses nothing.
  void count_users() {
    for (std::size_t entry = entries_.size(); entry-- > 1;) {
      if (users_[entry] > 0) for_each_operand(entry, [&](std::size_t operand) { ++users_[operand]; });
    }
  }

  void propagate() {
    tape_.for_each_input(
        [&](std::size_t input, std::size_t entry) { sets_[entry] = InputSet(static_cast<uint32_t>(input)); });
    for (std::size_t entry = 1; entry < entries_.size(); ++entry) {
      if (users_[entry] > 0) for_each_operand(entry, [&](std::size_t operand) { sets_[entry].add(take(operand)); });
    }
  }

  InputSet take(std::size_t entry) {
    if (--users_[entry] == 0) return std::move(sets_[entry]);
    sets_[entry].sorted();
    return sets_[entry];
  }

  const Tape& tape_;
  std::span<const Entry<V>> entries_;
  std::vector<std::size_t> users_;
  std::vector<InputSet> sets_;
  std::map<std::size_t, const typename Tape::ExternalCall*> call_at_;
};

}  // namespace backplane::ad::detail
