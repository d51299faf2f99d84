// Checks that need no derivative: one point's gradient must come out the same however it is asked for.
#pragma once

#include "method/probe.hpp"

namespace backplane::gradcheck {

/// Each throws a Fault.
class Guards {
 public:
  Guards(Probe& probe, Generator& random);

  /// The backward is repeatable, keeps no hidden state, and is linear in the upstream gradient.
  void check_backward();
  /// Subsets of gradients, layouts, one tensor passed twice, recycled memory and gradients that have arrived before.
  void check_variations();
  /// Threads and leaks. These change the whole process's settings while they run.
  void check_process_wide();
  /// The differentiable backward gives what the fast one does. At a kink it need only be finite.
  void check_recorded_backward(bool at_kink);
  /// In float32 it gives what it does in float64.
  void check_against(const Problem& in_float64);

 private:
  /// A coordinate at which two gradients differ by more than the backward's noise.
  std::optional<std::size_t> difference(const Vector& expected, const Vector& got, const Vector& x,
                                        const Vector& upstream);
  /// Without measured noise, for faults that would pass for noise.
  double plain_tolerance() const;
  void expect_same(const Variation& variation, const Vector& x, const Vector& upstream, const std::string& how);
  void check_linearity(const Tape& tape);
  void check_layouts();
  void check_repeated_tensor();
  std::string values_text(std::size_t coordinate, double expected, double got) const;

  Probe& probe_;
  Generator& random_;
  Vector upstream_;
  Vector gradient_;
  /// A forward that is random has no gradient to repeat.
  bool repeatable_;
};

}  // namespace backplane::gradcheck
