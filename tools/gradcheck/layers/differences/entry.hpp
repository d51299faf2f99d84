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
  /// A suspect that has not been tested on the whole ladder.
  bool is_provisional = false;

  double discrepancy() const { return backward - estimate.value; }
  double magnitude() const { return std::max(std::abs(backward), std::abs(estimate.value)); }
  /// Too large for any rounding: the backward has no right digit.
  bool is_gross() const { return std::isinf(backward) || !(std::abs(discrepancy()) <= 0.1 * magnitude()); }
};

/// The rounding error that a right backward may have. `terms` is the magnitude of the largest entry in the same row or
/// column of the Jacobian, and `value` is the output.
inline double backward_rounding(const Precision& precision, double terms, double value) {
  return precision.epsilon * (precision.accumulated_roundings * terms + precision.output_roundings * std::abs(value)) +
         precision.smallest;
}

/// Values within this ratio of each other may share a unit, so that their derivatives share rounding errors. The slope
/// by an input of 1e18 is no worse for standing beside that by an input of 1.
inline constexpr double max_ratio_in_one_unit = 1e4;

/// How much of a rounding error in the slope by an input of size `from` can reach the slope by one of size `to`.
inline double shared_fraction(double from, double to) {
  return from == 0 || to == 0 ? 1 : std::min(1.0, max_ratio_in_one_unit * std::abs(from / to));
}

/// The largest of the slopes in part of a row, each counted for what it shares with the slope by a value of `to`.
double largest_shared(std::span<const double> slopes, std::span<const double> x, double to);

/// The slope of x^p is p f / x, and sums have several such terms. So a right backward may overflow this far below the
/// largest number.
inline constexpr double overflow_headroom = 1e4;

/// Whether a plain disagreement ends the comparison after three rungs, or is tested on the whole ladder.
enum class Depth : bool { provisional, full };

/// Runs the forward and the backward at `x`, and compares one entry. It is unjudged if the forward refuses that point.
Comparison compare_entry_at(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate,
                            Depth depth = Depth::full);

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
Jacobians compare_jacobians(Probe& probe, std::vector<std::size_t> outputs, std::vector<std::size_t> coordinates,
                            Depth depth = Depth::full);
/// Compares one of its columns again.
void compare_column(Probe& probe, Jacobians& jacobians, std::size_t column, Depth depth);

/// Records a forward at the probe's own point. The forward has accepted that point before, so a refusal is a Fault.
Tape record_at_point(Probe& probe, const Variation& variation = {});

}  // namespace backplane::gradcheck
