// Compares one entry of the Jacobian with finite differences. ladder.hpp explains the inequality that decides.
#pragma once

#include "differences/ladder.hpp"

namespace backplane::gradcheck {

enum class Outcome {
  /// They agree, and the slope is much larger than the tolerance, so a wrong value would have been seen.
  resolved,
  /// They agree that the slope is too small to move the output by more than its rounding.
  zero,
  /// The one-sided slopes differ: see special_point.hpp.
  kink,
  /// There is no derivative here, or noise hides it.
  unjudged,
  /// They disagree. That becomes a fault only if confirm.hpp confirms it.
  suspect
};

struct Comparison {
  Outcome outcome = Outcome::unjudged;
  double backward = 0;
  Estimate estimate;
  double tolerance = infinity;

  double discrepancy() const { return backward - estimate.value; }
  double magnitude() const { return std::max(std::abs(backward), std::abs(estimate.value)); }
};

/// A backward is often computed from the output, as 1 - y^2 is for tanh, and then inherits a few of its ulps.
inline constexpr double max_output_roundings = 16;

/// The rounding error that a right backward may have. `terms` is the magnitude of the largest entry in the same row or
/// column of the Jacobian, and `value` is the output.
inline double backward_rounding(const Precision& precision, double terms, double value) {
  return precision.epsilon * (max_accumulated_roundings * terms + max_output_roundings * std::abs(value)) +
         precision.smallest;
}

/// Runs the forward and the backward at `x`, and compares one entry. It is unjudged if the forward refuses that point.
Comparison compare_entry_at(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate);

/// Some rows and columns of the backward's Jacobian and of the numeric one, at the probe's point.
struct Jacobians {
  std::vector<std::size_t> outputs;
  std::vector<std::size_t> coordinates;
  /// The backward's whole row for each of `outputs`.
  std::vector<Vector> rows;
  std::vector<Comparison> entries;

  const Comparison& at(std::size_t row, std::size_t column) const { return entries[row * coordinates.size() + column]; }
};

std::vector<std::size_t> indices(std::size_t begin, std::size_t end);
Jacobians compare_jacobians(Probe& probe, std::vector<std::size_t> outputs, std::vector<std::size_t> coordinates);

/// Records a forward at the probe's own point. The forward has accepted that point before, so a refusal is a Fault.
Tape record_at_point(Probe& probe, const Variation& variation = {});

}  // namespace backplane::gradcheck
