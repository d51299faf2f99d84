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

Comparison classify(const Estimate& estimate, const Precision& precision, double value, double backward, double terms) {
  Comparison comparison{Outcome::unjudged, backward, estimate,
                        safety_factor * estimate.error + precision.rtol * std::abs(estimate.value) +
                            backward_rounding(precision, terms, value)};
  if (std::isnan(estimate.value)) return comparison;
  if (estimate.kink) {
    comparison.outcome = estimate.is_reliable() ? Outcome::kink : Outcome::unjudged;
  } else if (!std::isfinite(backward)) {
    comparison.outcome = estimate.is_reliable() ? Outcome::suspect : Outcome::unjudged;
  } else if (std::abs(comparison.discrepancy()) > comparison.tolerance) {
    comparison.outcome = estimate.relative_error <= max_usable_error ? Outcome::suspect : Outcome::unjudged;
  } else if (comparison.tolerance <= max_resolving_tolerance * comparison.magnitude()) {
    comparison.outcome = Outcome::resolved;
  } else if (estimate.relative_error == 0 || estimate.error * estimate.step <= max_accumulated_roundings *
                                                                                   precision.epsilon *
                                                                                   std::max(std::abs(value), 1.0)) {
    comparison.outcome = Outcome::zero;
  }
  return comparison;
}

Comparison compare_entry(Ladder& ladder, const Precision& precision, std::size_t output, double value, double backward,
                         double terms) {
  if (!ladder.has_room()) return {Outcome::unjudged, backward, {}};
  if (std::isfinite(backward)) {
    if (const auto quick = compare_quickly(ladder, precision, output, backward)) return *quick;
  }
  const auto against = [&](const Estimate& estimate) { return classify(estimate, precision, value, backward, terms); };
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
  // smallest steps agree with the backward and not with the larger steps, the entry is left unjudged.
  const double near = close_agreement * optimistic.estimate.error;
  if (comparison.outcome == Outcome::suspect && std::abs(optimistic.discrepancy()) <= near &&
      std::abs(optimistic.estimate.value - comparison.estimate.value) > near) {
    comparison.outcome = Outcome::unjudged;
  }
  return comparison;
}

}  // namespace

Comparison compare_entry_at(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate) {
  const std::optional<Tape> tape = probe.record(x);
  if (!tape || !std::isfinite(tape->value()[output])) return {};
  const Vector row = tape->row(output);
  Ladder ladder(probe, x, tape->value(), coordinate);
  double terms = largest_of(row);
  if (ladder.has_room()) {
    const Rung& rung = ladder.likely_rung(Scale::fine);
    for (std::size_t i = 0; i < rung.ahead.size(); ++i)
      terms = std::isfinite(rung.slope(i)) ? std::max(terms, std::abs(rung.slope(i))) : terms;
  }
  return compare_entry(ladder, probe.precision(), output, tape->value()[output], row[coordinate], terms);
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

Jacobians compare_jacobians(Probe& probe, std::vector<std::size_t> outputs, std::vector<std::size_t> coordinates) {
  Jacobians both{std::move(outputs), std::move(coordinates), {}, {}};
  const Tape tape = record_at_point(probe);
  Vector row_terms;
  for (const std::size_t output : both.outputs)
    row_terms.push_back(largest_of(both.rows.emplace_back(tape.row(output))));

  both.entries.resize(both.outputs.size() * both.coordinates.size());
  for (std::size_t column = 0; column < both.coordinates.size(); ++column) {
    const std::size_t j = both.coordinates[column];
    Ladder ladder(probe, probe.point(), probe.value(), j);
    Vector backward;
    for (const Vector& row : both.rows) backward.push_back(row[j]);
    const double column_terms = largest_of(backward);
    for (std::size_t row = 0; row < both.outputs.size(); ++row) {
      const std::size_t i = both.outputs[row];
      both.entries[row * both.coordinates.size() + column] = compare_entry(
          ladder, probe.precision(), i, probe.value()[i], backward[row], std::max(column_terms, row_terms[row]));
    }
  }
  return both;
}

}  // namespace backplane::gradcheck
