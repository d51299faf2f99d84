#include "differences/entry.hpp"

#include <numeric>

namespace backplane::gradcheck {
namespace {

/// If the one-sided slopes differ by more than this fraction, the central difference may match by averaging over a
/// kink.
constexpr double max_one_sided_difference = 0.05;
/// Agreement is evidence only if the tolerance is at most this fraction of the slope.
constexpr double max_resolving_tolerance = 0.1;

/// The fast path. One central difference that matches to within rtol is no coincidence, so it needs no error estimate.
std::optional<Comparison> compare_quickly(Ladder& ladder, const Precision& precision, std::size_t output,
                                          double backward) {
  for (const Scale scale : both_scales) {
    const Rung& rung = ladder.likely_rung(scale);
    const double tolerance = precision.rtol * std::abs(backward);
    const Estimate estimate{rung.slope(output), std::abs(rung.slope(output) - backward), rung.step, false, 0};
    if (backward == 0) {
      // A slope too small for this step to show would show at the largest.
      if (!rung.is_flat(output) || !ladder.top().is_flat(output)) return std::nullopt;
      return Comparison{Outcome::zero, backward, estimate, 0};
    }
    const bool straight = std::abs(rung.slope_gap(output)) <= max_one_sided_difference * std::abs(backward);
    if (estimate.error <= tolerance && straight) return Comparison{Outcome::resolved, backward, estimate, tolerance};
  }
  return std::nullopt;
}

/// `rounding` is the backward's own.
Comparison classify(const Estimate& estimate, const Precision& precision, double value, double backward,
                    double rounding) {
  Comparison comparison{Outcome::unjudged, backward, estimate,
                        safety_factor * estimate.error + precision.rtol * std::abs(estimate.value) + rounding};
  if (std::isnan(estimate.value)) return comparison;
  if (estimate.kink) {
    comparison.outcome = estimate.is_reliable() ? Outcome::kink : Outcome::unjudged;
  } else if (!std::isfinite(backward)) {
    comparison.outcome = estimate.is_reliable() ? Outcome::suspect : Outcome::unjudged;
  } else if (std::abs(comparison.discrepancy()) > comparison.tolerance) {
    comparison.outcome = estimate.relative_error <= max_usable_error ? Outcome::suspect : Outcome::unjudged;
  } else if (comparison.tolerance <= max_resolving_tolerance * comparison.magnitude()) {
    comparison.outcome = Outcome::resolved;
  } else if (estimate.relative_error == 0 || estimate.error * estimate.step <= precision.accumulated_roundings *
                                                                                   precision.epsilon *
                                                                                   std::max(std::abs(value), 1.0)) {
    comparison.outcome = Outcome::zero;
  }
  return comparison;
}

/// The output's rounding is an error in a slope by an input near 1.
double rounding_at(const Precision& precision, double terms, double value, double x) {
  return backward_rounding(precision, terms, value * shared_fraction(1, x));
}

Comparison compare_entry(Ladder& ladder, const Precision& precision, std::size_t output, double value, double backward,
                         double rounding, Depth depth) {
  if (!ladder.has_room()) return {Outcome::unjudged, backward, {}};
  if (std::isfinite(backward)) {
    if (const auto quick = compare_quickly(ladder, precision, output, backward)) return *quick;
  } else if (ladder.steepest_slope() > precision.largest / overflow_headroom) {
    return {Outcome::unjudged, backward, {}};
  }
  const auto against = [&](const Estimate& estimate) {
    return classify(estimate, precision, value, backward, rounding);
  };
  if (const auto estimate = depth == Depth::provisional ? ladder.provisional_estimate(output) : std::nullopt) {
    Comparison comparison = against(*estimate);
    comparison.is_provisional = !(std::abs(comparison.discrepancy()) <= 2 * comparison.tolerance);
    if (comparison.is_provisional) return comparison;
  }
  // Agreement within the smallest error estimate is final. A disagreement must also hold with the noise measured, and
  // on every plateau.
  const Comparison optimistic = against(ladder.estimates(output, Noise::assumed).front());
  if (optimistic.outcome == Outcome::resolved || optimistic.outcome == Outcome::zero) return optimistic;
  const std::vector<Estimate> estimates = ladder.estimates(output, Noise::measured);
  Comparison comparison = against(estimates.front());
  for (const Estimate& estimate : std::span(estimates).subspan(1)) {
    if (comparison.outcome == Outcome::resolved || comparison.outcome == Outcome::kink) break;
    const Comparison other = against(estimate);
    const bool nearer = std::abs(other.discrepancy()) < std::abs(comparison.discrepancy());
    if (other.outcome == Outcome::resolved || (comparison.outcome == Outcome::suspect && nearer)) comparison = other;
  }
  // What was measured as noise may be fine structure of the function, as the poles of lgamma are from afar. If the
  // smallest steps agree with the backward, to more digits than chance gives, and not with the larger steps, the entry
  // is left unjudged.
  constexpr double max_chance_agreement = 1e-3;
  const double near =
      std::max(close_agreement * optimistic.estimate.error, max_chance_agreement * std::abs(comparison.discrepancy()));
  if (comparison.outcome == Outcome::suspect && std::abs(optimistic.discrepancy()) <= near &&
      std::abs(optimistic.estimate.value - comparison.estimate.value) > near) {
    comparison.outcome = Outcome::unjudged;
  }
  return comparison;
}

}  // namespace

double largest_shared(std::span<const double> slopes, std::span<const double> x, double to) {
  double largest = 0;
  for (std::size_t k = 0; k < slopes.size(); ++k) {
    if (std::isfinite(slopes[k]) && std::abs(slopes[k]) > largest)
      largest = std::max(largest, std::abs(slopes[k]) * shared_fraction(x[k], to));
  }
  return largest;
}

Comparison compare_entry_at(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate, Depth depth) {
  const std::optional<Tape> tape = probe.record(x);
  if (!tape || !std::isfinite(tape->value()[output])) return {};
  const Vector row = tape->row(output);
  Ladder ladder(probe, x, tape->value(), coordinate);
  double terms = largest_shared(row, x, x[coordinate]);
  if (ladder.has_room()) {
    const Rung& rung = ladder.likely_rung(Scale::fine);
    for (std::size_t i = 0; i < rung.ahead.size(); ++i)
      terms = std::isfinite(rung.slope(i)) ? std::max(terms, std::abs(rung.slope(i))) : terms;
  }
  const double value = tape->value()[output];
  return compare_entry(ladder, probe.precision(), output, value, row[coordinate],
                       rounding_at(probe.precision(), terms, value, x[coordinate]), depth);
}

std::vector<std::size_t> indices(std::size_t begin, std::size_t end) {
  std::vector<std::size_t> all(end - begin);
  std::iota(all.begin(), all.end(), begin);
  return all;
}

Tape record_at_point(Probe& probe, const Variation& variation) {
  std::optional<Tape> tape = probe.record(probe.point(), variation);
  if (!tape)
    report_fault(FaultKind::inconsistent, "forward",
                 "These inputs are taken once, but not when the call is recorded or repeated: ",
                 probe.last_refusal().empty() ? "the outputs change their shape" : probe.last_refusal());
  return std::move(*tape);
}

void compare_column(Probe& probe, Jacobians& jacobians, std::size_t column, Depth depth) {
  const std::size_t j = jacobians.coordinates[column];
  const Vector& x = probe.point();
  Ladder ladder(probe, x, probe.value(), j);
  Vector backward;
  for (const Vector& row : jacobians.rows) backward.push_back(row[j]);
  const double column_terms = largest_of(backward);
  for (std::size_t row = 0; row < jacobians.outputs.size(); ++row) {
    const std::size_t i = jacobians.outputs[row];
    const double terms = std::max(column_terms, largest_shared(jacobians.rows[row], x, x[j]));
    jacobians.entries[row * jacobians.coordinates.size() + column] =
        compare_entry(ladder, probe.precision(), i, probe.value()[i], backward[row],
                      rounding_at(probe.precision(), terms, probe.value()[i], x[j]), depth);
  }
}

Jacobians compare_jacobians(Probe& probe, std::vector<std::size_t> outputs, std::vector<std::size_t> coordinates,
                            Depth depth) {
  Jacobians both{std::move(outputs), std::move(coordinates), {}, {}};
  const Tape tape = record_at_point(probe);
  for (const std::size_t output : both.outputs) both.rows.push_back(tape.row(output));
  both.entries.resize(both.outputs.size() * both.coordinates.size());
  for (std::size_t column = 0; column < both.coordinates.size(); ++column) compare_column(probe, both, column, depth);
  return both;
}

}  // namespace backplane::gradcheck
