#include "sequence/ctc/problem.hpp"

namespace backplane::kernels {
namespace {

std::vector<int64_t> checked_lengths(const char* name, const Tensor& given, int64_t batch, int64_t max) {
  require(given.numel() == batch, name, " must have one length for each of ", batch, " sequences, but is ",
          given.shape());
  std::vector<int64_t> lengths = given.to_vector<int64_t>();
  for (const int64_t length : lengths)
    require(length >= 0 && length <= max, name, " must be from 0 to ", max, ", but one is ", length);
  return lengths;
}

}  // namespace

CtcProblem::CtcProblem(Dims log_probs, const Tensor& targets, const Tensor& input_lengths, const Tensor& target_lengths,
                       int64_t blank) {
  const bool is_batched = log_probs.rank() == 3;
  require((is_batched || log_probs.rank() == 2) && log_probs.product() > 0,
          "log_probs must be [steps, batch, classes] or [steps, classes], and not empty, but is ", log_probs);
  steps = log_probs[0];
  batch = is_batched ? log_probs[1] : 1;
  classes = log_probs.back();
  require(blank >= 0 && blank < classes, "blank must be one of the ", classes, " classes, but is ", blank);
  const bool is_padded = targets.rank() == 2;
  require(is_padded ? targets.size(0) == batch : targets.rank() == 1, "targets must be [", batch,
          ", labels], or all the labels in one vector, but is ", targets.shape());

  const int64_t width = targets.size(-1);
  const std::vector<int64_t> step_counts = checked_lengths("input_lengths", input_lengths, batch, steps);
  const std::vector<int64_t> label_counts = checked_lengths("target_lengths", target_lengths, batch, width);
  const std::vector<int64_t> labels = targets.to_vector<int64_t>();
  int64_t first = 0;
  for (int64_t i = 0; i < batch; ++i) {
    require(first + label_counts[i] <= targets.numel(), "target_lengths add up to more than the ", width,
            " labels of targets");
    std::vector<int64_t> states(2 * label_counts[i] + 1, blank);
    for (int64_t j = 0; j < label_counts[i]; ++j) {
      const int64_t label = states[2 * j + 1] = labels[first + j];
      require(label >= 0 && label < classes, "targets must be among the ", classes, " classes, but one is ", label);
    }
    max_states = std::max<int64_t>(max_states, std::ssize(states));
    sequences.push_back({step_counts[i], std::move(states)});
    first += is_padded ? width : label_counts[i];
  }
  require(first == targets.numel() || !is_batched, "target_lengths add up to ", first, ", but targets has ", width,
          " labels");
}

}  // namespace backplane::kernels
