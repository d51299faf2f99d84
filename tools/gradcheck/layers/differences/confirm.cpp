#include "differences/confirm.hpp"

#include <algorithm>

#include "probe/constraints.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// A wrong formula's error changes by less than this factor over a small move.
constexpr double max_error_change = 2;
/// The least that a perturbation reaches, so that it changes how the arithmetic rounds.
constexpr double min_perturbation_ulps = 16;
/// A perturbed point keeps most of its distance from the edge of the range, to leave room for a ladder.
constexpr double max_perturbation_of_room = 0.25;
/// Noise is measured as the whole spread of some samples, which is twice a deviation.
constexpr double noise_safety_factor = safety_factor / 2;

/// This changes most digits of x, so that rounding errors are independent, yet the slope changes little.
double wide_radius_of(const Probe& probe) { return std::clamp(std::sqrt(probe.precision().epsilon) * 10, 1e-3, 0.1); }

/// A wrong formula has about the same absolute or relative error close by. Rounding errors do not.
bool is_same_error(const Comparison& first, const Comparison& again) {
  const auto alike = [](double a, double b) { return a / b > 1 / max_error_change && a / b < max_error_change; };
  return alike(first.discrepancy(), again.discrepancy()) ||
         alike(first.discrepancy() / first.estimate.value, again.discrepancy() / again.estimate.value);
}

/// Whether both points have a slope that is clearly not 0, and about the same one.
bool is_same_slope(const Comparison& first, const Comparison& again) {
  const double slope = std::abs(first.estimate.value);
  return slope > 0 &&
         std::abs(again.estimate.value - first.estimate.value) + safety_factor * again.estimate.error < slope / 2;
}

/// w * (x - x) has a slope by w if that difference leaves a rounding residue. Finite differences measure it exactly,
/// but it is another one when the other inputs move by a few ulps.
bool is_slope_of_residue(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate,
                         const Comparison& comparison, Generator& random) {
  constexpr int samples = 4;
  const Estimate& estimate = comparison.estimate;
  const double max_residue = std::cbrt(probe.precision().epsilon) * std::max(largest_of(x), 1.0);
  if (estimate.value == 0 || comparison.magnitude() > max_residue || !comparison.is_gross()) return false;
  for (int sample = 0; sample < samples; ++sample) {
    Vector moved = perturbed(probe, x, 0, random);
    const auto value_at = [&](double shift) {
      moved[coordinate] = probe.round(coordinate, x[coordinate] + shift);
      const std::optional<Vector> value = probe.evaluate(moved);
      return value ? (*value)[output] : not_a_number;
    };
    const double slope = (value_at(estimate.step) - value_at(-estimate.step)) / (2 * estimate.step);
    if (std::abs(slope - estimate.value) > std::abs(estimate.value) / 2 + safety_factor * estimate.error) return true;
  }
  return false;
}

/// An output that is only what rounding has left of large terms is flat between its few stairs, whatever its slope. It
/// jumps when all inputs move by a few ulps, and no step can show an error that would move it by less than that.
bool is_lost_in_residue(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate,
                        const Comparison& comparison, Generator& random, const std::vector<bool>& kept) {
  constexpr int samples = 4;
  if (std::abs(comparison.estimate.value) > safety_factor * comparison.estimate.error) return false;
  const std::optional<Vector> value = probe.evaluate(x);
  const double effect = std::abs(comparison.discrepancy()) * largest_step(probe, coordinate, x[coordinate]);
  for (int sample = 0; value && sample < samples; ++sample) {
    const std::optional<Vector> moved = probe.evaluate(perturbed(probe, x, 0, random, kept));
    if (moved && effect <= safety_factor * std::abs((*moved)[output] - (*value)[output])) return true;
  }
  return false;
}

/// Cancellation beside 0 fades with the distance from it, and a wrong formula does not.
bool persists_beyond_cancellation(Probe& probe, std::size_t output, std::size_t coordinate,
                                  const Comparison& comparison) {
  Vector x = probe.point();
  // Even a second difference keeps half of its digits at this distance.
  const double distance = std::pow(probe.precision().epsilon, 0.25);
  if (std::abs(x[coordinate]) >= distance) return false;
  x[coordinate] = probe.round(coordinate, std::copysign(distance, x[coordinate]));
  if (probe.room(coordinate, x[coordinate]) == 0) return false;
  const Comparison again = compare_entry_at(probe, x, output, coordinate);
  return again.outcome == Outcome::suspect && again.is_gross() && is_same_error(comparison, again) &&
         !may_be_cancellation(probe, x[coordinate], output, again);
}

}  // namespace

bool may_be_cancellation(const Probe& probe, double x, std::size_t output, const Comparison& comparison) {
  const double distance = std::min(std::abs(x), std::abs(std::abs(x) - 1));
  return distance > 0 && std::abs(comparison.discrepancy()) * distance <=
                             backward_rounding(probe.precision(), 0, probe.value()[output]);
}

std::vector<bool> exact_coordinates(const Vector& x) {
  constexpr int short_bits = 8;
  Vector sorted = x;
  std::ranges::sort(sorted);
  std::vector<bool> exact;
  for (const double value : x) {
    int exponent = 0;
    const double digits = std::ldexp(std::frexp(value, &exponent), short_bits);
    exact.push_back(digits == std::trunc(digits) || std::ranges::equal_range(sorted, value).size() > 1);
  }
  return exact;
}

Vector perturbed(const Probe& probe, const Vector& x, double fraction, Generator& random,
                 const std::vector<bool>& kept) {
  Vector moved = x;
  for (std::size_t j = 0; j < x.size(); ++j) {
    if ((!kept.empty() && kept[j]) || probe.problem().inputs[probe.input_at(j).position].is_pinned) continue;
    const Precision& precision = probe.input_at(j).precision;
    const double min_ulps = precision.is_half() ? 2 : min_perturbation_ulps;
    const double size = x[j] != 0 ? std::abs(x[j]) : std::min(probe.typical_size(j), 1.0);
    const double from_one = std::abs(std::abs(x[j]) - 1);
    const double reach =
        std::max(fraction * (from_one > 0 ? std::min(size, from_one) : size), min_ulps * precision.epsilon * size);
    const double distance = between(random, 0.25, 1) * std::min(reach, max_perturbation_of_room * probe.room(j, x[j]));
    moved[j] = precision.round(x[j] + random_sign(random) * distance);
  }
  return moved;
}

Vector gradient_noise(Probe& probe, const Vector& x, const Vector& upstream, Generator& random,
                      const std::vector<bool>& kept) {
  constexpr int samples = 5;
  Vector lowest(x.size(), infinity);
  Vector highest(x.size(), -infinity);
  for (int sample = 0; sample < samples; ++sample) {
    const std::optional<Tape> tape = probe.record(perturbed(probe, x, 0, random, kept));
    if (!tape) continue;
    // No power of two, so that it changes how the products round.
    const double factor = rounded(between(random, 0.6, 0.9), float32);
    Vector scaled = upstream;
    for (double& each : scaled) each *= factor;
    const Vector gradient = tape->gradient(scaled);
    for (std::size_t j = 0; j < x.size(); ++j) {
      lowest[j] = std::min(lowest[j], gradient[j] / factor);
      highest[j] = std::max(highest[j], gradient[j] / factor);
    }
  }
  Vector noise(x.size());
  for (std::size_t j = 0; j < x.size(); ++j) noise[j] = highest[j] > lowest[j] ? highest[j] - lowest[j] : 0;
  return noise;
}

bool exceeds_noise(Probe& probe, const Vector& x, std::size_t output, std::size_t coordinate,
                   const Comparison& comparison, Generator& random, const std::vector<bool>& kept) {
  if (!std::isfinite(comparison.backward)) return true;
  Vector one_hot(probe.value().size());
  one_hot[output] = 1;
  const double noise = gradient_noise(probe, x, one_hot, random, kept)[coordinate];
  return std::abs(comparison.discrepancy()) > comparison.tolerance + noise_safety_factor * noise &&
         !is_slope_of_residue(probe, x, output, coordinate, comparison, random) &&
         !is_lost_in_residue(probe, x, output, coordinate, comparison, random, kept);
}

bool stands_out_from_neighbours(Probe& probe, std::size_t output, std::size_t coordinate, const Comparison& comparison,
                                Generator& random) {
  Vector x = perturbed(probe, probe.point(), wide_radius_of(probe), random);
  // The point may be the bound of a faulty region, so both sides are tried.
  for (int side = 0; side < 2; ++side) {
    const Comparison again = compare_entry_at(probe, x, output, coordinate);
    if (again.outcome == Outcome::suspect && is_same_error(comparison, again)) return false;
    // Where a slope passes through 0, as a variance's does at equal values, only its rounding is left.
    if (std::abs(comparison.discrepancy()) <= probe.precision().rtol * std::abs(again.estimate.value)) return false;
    for (std::size_t j = 0; j < x.size(); ++j) x[j] = probe.round(j, probe.point()[j] - (x[j] - probe.point()[j]));
  }
  return true;
}

Confirmation confirm_nearby(Probe& probe, std::size_t output, std::size_t coordinate, const Comparison& comparison,
                            Generator& random) {
  // One of the fresh points may fall outside the faulty region, or on a kink.
  constexpr int trials = 4;
  constexpr int needed = 3;
  const double epsilon = probe.precision().epsilon;
  const double wide_radius = wide_radius_of(probe);
  // The narrow radius is for a gross error in a region too small for the wide one. It is not used in float32, where it
  // would be a few hundred ulps: too few to get away from a jump.
  const double narrow_radius = std::pow(epsilon, 2.0 / 3);
  int without_digits = 0;
  for (const double fraction : {wide_radius, narrow_radius}) {
    // No step agrees with the backward here, so close by a gross error needs no whole ladder. But within the narrow
    // radius of a singular point, such as a double eigenvalue, only the smallest steps stay clear of it.
    const Depth depth = comparison.is_gross() && fraction == wide_radius ? Depth::provisional : Depth::full;
    int confirmed = 0;
    for (int trial = 0; trial < trials; ++trial) {
      if (trial - std::max(confirmed, fraction == wide_radius ? without_digits : 0) > trials - needed) break;
      const Vector x = perturbed(probe, probe.point(), fraction, random);
      const Comparison again = compare_entry_at(probe, x, output, coordinate, depth);
      if (again.outcome != Outcome::suspect) continue;
      const bool alike = (again.is_gross() || is_same_error(comparison, again)) &&
                         !may_be_cancellation(probe, x[coordinate], output, again);
      if (alike && exceeds_noise(probe, x, output, coordinate, again, random)) ++confirmed;
      if (confirmed == needed) return Confirmation::wrong;
      if (fraction == wide_radius && again.is_gross() && is_same_slope(comparison, again)) ++without_digits;
    }
    if (!comparison.is_gross() || epsilon > Precision::of(float64).epsilon) break;
  }
  if (without_digits < needed) return Confirmation::dismissed;
  return persists_beyond_cancellation(probe, output, coordinate, comparison) ? Confirmation::wrong
                                                                             : Confirmation::imprecise;
}

Fault mismatch_at(const Probe& probe, FaultKind kind, std::size_t output, std::size_t coordinate,
                  const Comparison& comparison, const std::string& text) {
  const Segment& in = probe.input_at(coordinate);
  const Segment& out = probe.output_at(output);
  const Estimate& estimate = comparison.estimate;
  const int digits = digits_to_differ(comparison.backward, estimate.value);
  Fault finding;
  finding.kind = std::isfinite(comparison.backward) ? kind : FaultKind::not_finite;
  finding.subject = subject_of(in);
  finding.is_slight = !comparison.is_gross();
  finding.message = message("The derivative of ", out.element_name(output), " by ", in.element_name(coordinate), " is ",
                            number_text(comparison.backward, digits), " in the backward, ");
  finding.message += !text.empty()
                         ? text
                         : message("but ", number_text(estimate.value, digits), " ± ", number_text(estimate.error, 1),
                                   " by differences with step ", number_text(estimate.step, 2), '.');
  finding.entry = Entry{in.position,         static_cast<int64_t>(coordinate - in.offset),
                        out.position,        static_cast<int64_t>(output - out.offset),
                        comparison.backward, estimate.value,
                        estimate.error,      estimate.step};
  add_partner(*finding.entry, probe.problem().inputs[in.position]);
  const std::string note = note_on_partner(*finding.entry, probe.problem().inputs[in.position]);
  if (!note.empty()) finding.message += ' ' + note;
  return finding;
}

}  // namespace backplane::gradcheck
