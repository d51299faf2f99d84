// Consistency checks that need no finite differences: one point's gradient must be the same however it is computed.
#pragma once

#include "probe/probe.hpp"

namespace backplane::gradcheck {

/// The subject of a disagreement between the dtypes.
inline constexpr const char* float32_subject = "float32 gradient";

/// Each check throws a Fault if it fails, and does nothing if the problem has turned it off.
class Guards {
 public:
  Guards(Probe& probe, Generator& random);

  /// The backward is repeatable, keeps no hidden state, and is linear in the upstream gradient.
  void check_backward();
  /// The part of that which needs only one forward, and so also holds for a random one.
  void check_one_backward();
  /// The gradient is the same for subsets of the inputs, other layouts, one tensor passed twice, recycled memory and a
  /// partial gradient to add to.
  void check_variations();
  /// The gradient is the same on several threads. This changes the whole process's settings while it runs.
  void check_threads();
  void check_leaks();
  /// The differentiable backward gives what the fast one does. At a kink it need only be finite.
  void check_recorded_backward(bool at_kink);
  /// In float32 it gives what it does in float64.
  void check_against(const Problem& in_float64);

 private:
  /// A coordinate at which two gradients differ by more than the backward's noise.
  std::optional<std::size_t> difference(const Vector& expected, const Vector& got, const Vector& x,
                                        const Vector& upstream);
  /// A tolerance that does not allow for measured noise, for faults such as randomness that would be measured as noise.
  double plain_tolerance() const;
  void expect_same(const Variation& variation, const Vector& x, const Vector& upstream, const std::string& how);
  void compare_varied(const Variation& variation, const Vector& x, const Vector& upstream, const std::string& how);
  void check_repeats(int passes);
  void check_linearity();
  void check_subsets();
  void check_memory_reuse();
  void check_layouts();
  void check_repeated_tensor();
  std::string values_text(std::size_t coordinate, double expected, double got) const;

  Probe& probe_;
  Generator& random_;
  Vector upstream_;
  Tape tape_;
  Vector gradient_;
};

}  // namespace backplane::gradcheck
