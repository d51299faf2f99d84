// The checked arguments of ctc_loss.
//
// A path gives each step one of a target's states, which are its labels with a blank before, between and after them:
// "aab" has the states "-a-a-b-". It starts in one of the first two and ends in one of the last two. At each step it
// stays, moves on, or skips a blank between labels that differ. The loss is minus the log of all paths' probability.
#pragma once

#include <backplane/tensor.hpp>
#include <vector>

namespace backplane::kernels {

struct CtcSequence {
  int64_t steps;
  /// The class of each state.
  std::vector<int64_t> classes;

  int64_t states() const { return std::ssize(classes); }
  int64_t labels() const { return states() / 2; }
  /// Whether a path may come to this state from the last but one. It is false beyond the last state.
  bool may_skip_to(int64_t state) const {
    return state >= 2 && state < states() && classes[state] != classes[state - 2];
  }
};

struct CtcProblem {
  CtcProblem(Dims log_probs, const Tensor& targets, const Tensor& input_lengths, const Tensor& target_lengths,
             int64_t blank);

  // Of log_probs. Without a batch dim it has a batch of 1.
  int64_t steps;
  int64_t batch;
  int64_t classes;
  std::vector<CtcSequence> sequences;
  int64_t max_states = 1;
};

}  // namespace backplane::kernels
