#include "method/entry.hpp"

#include <numeric>

namespace backplane::gradcheck {
namespace {

/// One central difference that matches to within rtol is no coincidence, so it needs no error estimate.
std::optional<Judgement> judge_quickly(Ladder& ladder, const Precision& precision, std::size_t output,
                                       double backward) {
  for (const int which : {0, 1}) {
    const Rung& rung = ladder.likely_rung(which);
    const double tolerance = precision.rtol * std::abs(backward);
    const Estimate estimate{rung.slope(output), std::abs(rung.slope(output) - backward), rung.step, false, 0};
    if (backward == 0) {
      // A slope too small for this step to show would show at the largest.
      if (!rung.is_flat(output) || !ladder.top().is_flat(output)) return std::nullopt;
      return Judgement{Outcome::zero, backward, estimate, 0};
    }
    const bool straight = std::abs(rung.bend(output)) <= 0.05 * std::abs(backward);
    if (estimate.error <= tolerance && straight) return Judgement{Outcome::resolved, backward, estimate, tolerance};
  }
  return std::nullopt;
}

Judgement weigh(const Estimate& estimate, const Precision& precision, double value, double backward, double terms) {
  Judgement judgement{
      Outcome::unjudged, backward, estimate,
      safety * estimate.error + precision.rtol * std::abs(estimate.value) + backward_rounding(precision, terms, value)};
  if (std::isnan(estimate.value)) return judgement;
  if (estimate.kink) {
    judgement.outcome = estimate.is_firm() ? Outcome::kink : Outcome::unjudged;
  } else if (!std::isfinite(backward)) {
    judgement.outcome = estimate.is_firm() ? Outcome::suspect : Outcome::unjudged;
  } else if (std::abs(judgement.discrepancy()) > judgement.tolerance) {
    judgement.outcome = estimate.doubt <= 0.3 ? Outcome::suspect : Outcome::unjudged;
  } else if (judgement.tolerance <= 0.1 * judgement.magnitude()) {
    judgement.outcome = Outcome::resolved;
  } else if (estimate.doubt == 0 ||
             estimate.error * estimate.step <= 64 * precision.epsilon * std::max(std::abs(value), 1.0)) {
    judgement.outcome = Outcome::zero;
  }
  return judgement;
}

Judgement judge_entry(Ladder& ladder, const Precision& precision, std::size_t output, double value, double backward,
                      double terms) {
  if (!ladder.has_room()) return {Outcome::unjudged, backward, {}};
  if (std::isfinite(backward)) {
    if (const auto quick = judge_quickly(ladder, precision, output, backward)) return *quick;
  }
  const auto against = [&](const Estimate& estimate) { return weigh(estimate, precision, value, backward, terms); };
  // Agreement needs no caution. Disagreement must also stand against measured noise, and against every plateau.
  const Judgement hopeful = against(ladder.estimates(output, Noise::assumed).front());
  if (hopeful.outcome == Outcome::resolved || hopeful.outcome == Outcome::zero) return hopeful;
  const std::vector<Estimate> estimates = ladder.estimates(output, Noise::measured);
  Judgement judgement = against(estimates.front());
  for (const Estimate& estimate : std::span(estimates).subspan(1)) {
    if (judgement.outcome == Outcome::resolved || judgement.outcome == Outcome::kink) break;
    const Judgement other = against(estimate);
    const bool nearer = std::abs(other.discrepancy()) < std::abs(judgement.discrepancy());
    if (other.outcome == Outcome::resolved || (judgement.outcome == Outcome::suspect && nearer)) judgement = other;
  }
  // What was taken for noise may be the function itself, as the poles of lgamma are from afar. Then the smallest steps
  // side with the backward against the larger ones.
  const double near = close_agreement * hopeful.estimate.error;
  if (judgement.outcome == Outcome::suspect && std::abs(hopeful.discrepancy()) <= near &&
      std::abs(hopeful.estimate.value - judgement.estimate.value) > near) {
    judgement.outcome = Outcome::unjudged;
  }
  return judgement;
}

}  // namespace

Judgement judge_entry_at(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate) {
  const std::optional<Tape> tape = probe.record(x);
  if (!tape || !std::isfinite(tape->value()[output])) return {};
  const Vector row = tape->row(output);
  Ladder ladder(probe, x, tape->value(), coordinate);
  double terms = largest_of(row);
  if (ladder.has_room()) {
    const Rung& rung = ladder.likely_rung(1);
    for (std::size_t i = 0; i < rung.ahead.size(); ++i)
      terms = std::isfinite(rung.slope(i)) ? std::max(terms, std::abs(rung.slope(i))) : terms;
  }
  return judge_entry(ladder, probe.precision(), output, tape->value()[output], row[coordinate], terms);
}

std::vector<std::size_t> indices(std::size_t begin, std::size_t end) {
  std::vector<std::size_t> all(end - begin);
  std::iota(all.begin(), all.end(), begin);
  return all;
}

Tape record_at_point(Probe& probe, const Variation& variation) {
  std::optional<Tape> tape = probe.record(probe.point(), variation);
  if (!tape)
    report("inconsistent", "forward", "These inputs are taken once, but not when the call is recorded or repeated: ",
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
      both.entries[row * both.coordinates.size() + column] = judge_entry(
          ladder, probe.precision(), i, probe.value()[i], backward[row], std::max(column_terms, row_terms[row]));
    }
  }
  return both;
}

}  // namespace backplane::gradcheck
