// Judging one entry of the Jacobian against finite differences.
#pragma once

#include "method/ladder.hpp"

namespace backplane::gradcheck {

enum class Outcome {
  /// They agree, and the slope stands clear of the tolerance.
  resolved,
  /// They agree that the slope is too small to move the output by more than its rounding.
  zero,
  kink,
  /// There is no derivative here, or noise hides it.
  unjudged,
  /// They disagree. That is not yet an accusation: see confirm.hpp.
  suspect
};

struct Judgement {
  Outcome outcome = Outcome::unjudged;
  double backward = 0;
  Estimate estimate;
  double tolerance = infinity;

  double discrepancy() const { return backward - estimate.value; }
  double magnitude() const { return std::max(std::abs(backward), std::abs(estimate.value)); }
};

/// What a backward may be off by through its own rounding. `terms` is the size of the largest entry that it shares a
/// row or a column with, and `value` is the output, from which a backward is often computed.
inline double backward_rounding(const Precision& precision, double terms, double value) {
  return precision.epsilon * (64 * terms + 16 * std::abs(value)) + precision.smallest;
}

/// From nothing. Unjudged if the forward refuses that point.
Judgement judge_entry_at(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate);

/// Both Jacobians at the probe's point, for some rows and columns.
struct Jacobians {
  std::vector<std::size_t> outputs;
  std::vector<std::size_t> coordinates;
  /// The backward's whole row for each of `outputs`.
  std::vector<Vector> rows;
  std::vector<Judgement> entries;

  const Judgement& at(std::size_t row, std::size_t column) const { return entries[row * coordinates.size() + column]; }
};

std::vector<std::size_t> indices(std::size_t begin, std::size_t end);
Jacobians compare_jacobians(Probe& probe, std::vector<std::size_t> outputs, std::vector<std::size_t> coordinates);

/// A tape at the probe's own point, which the forward has taken before.
Tape record_at_point(Probe& probe, const Variation& variation = {});

}  // namespace backplane::gradcheck
