// Between padded sequences [steps, batch, features] and the packed ones of recurrence.hpp. It is made of operators, so
// gradients pass through it, and it never reads the padding.
#pragma once

#include <backplane/tensor.hpp>
#include <vector>

namespace backplane::kernels {

class SequencePacking {
 public:
  /// Without `lengths`, every sequence has all the steps. With `reverse`, each is packed from its end to its start.
  SequencePacking(int64_t steps, int64_t batch, const Tensor& lengths, bool reverse);

  Dims counts() const { return counts_; }
  Tensor pack(const Tensor& padded) const;
  /// The padding is zeros.
  Tensor unpack(const Tensor& packed) const;
  /// These two take a state [batch, features] to the order of packed sequences, and back.
  Tensor sort(const Tensor& state) const;
  Tensor unsort(const Tensor& state) const;

 private:
  int64_t steps_;
  int64_t batch_;
  bool reverse_;
  std::vector<int64_t> counts_;
  // Only with lengths: the sequences from the longest to the shortest, and the padded row of each packed one.
  Tensor order_;
  Tensor rows_;
};

}  // namespace backplane::kernels
