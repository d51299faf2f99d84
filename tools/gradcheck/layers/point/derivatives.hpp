// Compares the backward with finite differences at one point, and confirms what disagrees.
#pragma once

#include "point/known_faults.hpp"
#include "point/statistics.hpp"

namespace backplane::gradcheck {

struct DerivativeOptions {
  /// The position of the one input whose derivatives are compared; else all are.
  std::optional<std::size_t> only_input{};
  /// Whether the gradient at a kink must be a subgradient. A second derivative need not be.
  bool check_kinks = true;
  /// The values are so close to 0 or to the end of a range that no formula is expected to be accurate there.
  bool is_extreme = false;
  /// Takes a plain disagreement for a fault without confirming it. That is for variants of a confirmed case.
  bool trusts_suspects = false;
};

struct DerivativeResult {
  /// Those that `known` does not cover.
  std::vector<Fault> faults;
  /// Whether the function is smooth at the point, as far as it was seen.
  bool is_smooth = true;
};

DerivativeResult compare_derivatives(Probe& probe, const DerivativeOptions& options, const KnownFaults& known,
                                     Generator& random, Statistics& statistics);

/// Whether both Jacobians are small enough to be compared whole.
bool is_small(const Probe& probe);

}  // namespace backplane::gradcheck
