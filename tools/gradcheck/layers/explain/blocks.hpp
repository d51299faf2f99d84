// The evidence on which patterns are tested: one input's part of several pairs of Jacobians.
#pragma once

#include <algorithm>

#include "explain/patterns.hpp"

namespace backplane::gradcheck {

/// A slope is clearly not 0 if it is this many tolerances away from it.
inline constexpr double min_nonzero_in_tolerances = 10;
/// A pattern is tested with values that carry errors of their own, such as a measured factor.
inline constexpr double match_tolerances = 2;

/// One input's columns of a pair of Jacobians.
struct Block {
  const JacobianPair* pair;
  const Segment* input;

  std::size_t rows() const { return pair->jacobians.outputs.size(); }
  std::size_t columns() const { return input->count; }
  const Comparison& at(std::size_t i, std::size_t j) const { return pair->jacobians.at(i, input->offset + j); }

  template <class Test>
  bool all(Test test) const {
    for (std::size_t i = 0; i < rows(); ++i) {
      for (std::size_t j = 0; j < columns(); ++j) {
        if (!test(i, j)) return false;
      }
    }
    return true;
  }
};

using Blocks = std::vector<Block>;

inline bool is_wrong(const Comparison& entry) { return entry.outcome == Outcome::suspect; }
inline bool is_known(const Comparison& entry) {
  return entry.outcome != Outcome::unjudged && entry.outcome != Outcome::kink;
}
inline bool is_nonzero(const Comparison& entry) {
  return is_known(entry) && std::abs(entry.estimate.value) > min_nonzero_in_tolerances * entry.tolerance;
}

/// Whether a value of the backward is `factor` times the true value of `truth`, or that is not known.
inline bool matches(double backward, const Comparison& truth, double factor = 1) {
  return !is_known(truth) || std::abs(backward - factor * truth.estimate.value) <=
                                 match_tolerances * std::max(std::abs(factor), 1.0) * truth.tolerance;
}

template <class Test>
bool everywhere(const Blocks& blocks, Test test) {
  return std::ranges::all_of(blocks, [&](const Block& block) {
    return block.all([&](std::size_t i, std::size_t j) { return test(block, i, j); });
  });
}

template <class Test>
int64_t count_entries(const Blocks& blocks, Test test) {
  int64_t count = 0;
  everywhere(blocks, [&](const Block& block, std::size_t i, std::size_t j) {
    count += test(block.at(i, j)) ? 1 : 0;
    return true;
  });
  return count;
}

/// A wrong scale or sign. `all` also has the blocks that are right. `what` is such as "gradient of x".
std::optional<Pattern> factor_pattern(const Blocks& all, const Blocks& wrong, const std::string& what);
/// Some entries have the wrong sign, and all others are right.
std::optional<Pattern> partial_sign_pattern(const Blocks& all, const Blocks& wrong, const std::string& what);

}  // namespace backplane::gradcheck
