#include "differences/severity.hpp"

#include <algorithm>

#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// Beyond the first, most functions are in a tail. Below the second, many slopes are near a zero.
constexpr double max_ordinary_size = 3;
constexpr double min_ordinary_size = 0.01;

/// The probe's point, with each large or tiny value replaced by one near 1, or as near to that as its range allows.
/// With a `side` of -1, those get the other sign.
Vector ordinary_point(const Probe& probe, double side) {
  Vector x = probe.point();
  Generator random(x.size());
  for (std::size_t j = 0; j < x.size(); ++j) {
    const bool is_ordinary = std::abs(x[j]) <= max_ordinary_size && std::abs(x[j]) >= min_ordinary_size;
    if (is_ordinary || probe.problem().inputs[probe.input_at(j).position].is_pinned) continue;
    const Range& range = probe.range_of(j);
    const double margin = between(random, 0.02, 0.1) * std::min(range.high - range.low, 1.0);
    const double ordinary = std::copysign(between(random, 0.5, 1), side * x[j]);
    x[j] = probe.round(j, std::clamp(ordinary, range.low + margin, range.high - margin));
  }
  return x;
}

/// The slopes by the input that holds `coordinate`, without those by values far smaller than it at the probe's point.
/// They may be in another unit, and then say nothing of the size that this slope should have.
Vector comparable_slopes(const Probe& probe, const Vector& row, std::size_t coordinate) {
  const Segment& input = probe.input_at(coordinate);
  const Vector& x = probe.point();
  Vector slopes;
  for (std::size_t j = input.offset; j < input.end(); ++j)
    slopes.push_back(shared_fraction(x[j], x[coordinate]) == 1 ? row[j] : 0);
  return slopes;
}

}  // namespace

double rounding_at_ordinary_values(Probe& probe, const Segment& input, const Vector& upstream) {
  double largest = 0;
  for (const double side : {1, -1}) {
    const Vector x = ordinary_point(probe, side);
    if (x == probe.point() || probe.problem().is_structured) break;
    if (const std::optional<Tape> tape = probe.record(x))
      largest = std::max(largest, largest_of(input.of(tape->gradient(upstream))));
  }
  return backward_rounding(probe.precision(), largest, 0);
}

std::optional<std::string> reason_if_negligible(Probe& probe, const Vector& row, std::size_t output,
                                                std::size_t coordinate, const Comparison& comparison) {
  if (!std::isfinite(comparison.backward)) return std::nullopt;
  const Precision& precision = probe.precision();
  const Segment& input = probe.input_at(coordinate);
  const double value = probe.point()[coordinate];
  const double error = std::abs(comparison.discrepancy());

  const bool is_flat = std::abs(comparison.estimate.value) <= safety_factor * comparison.estimate.error;
  if (is_flat && error <= backward_rounding(precision, 0, probe.value()[output]))
    return "The forward is flat here, and the error is within the rounding of its value.";

  // A series or an iteration stops once it is accurate beside its largest term, commonly to two thirds of the digits.
  // An entry that still has right digits gets the whole tolerance of that term.
  const double largest = largest_of(comparable_slopes(probe, row, coordinate));
  if (error <= largest * (comparison.is_gross() ? std::min(std::pow(precision.epsilon, 2.0 / 3), precision.rtol)
                                                : precision.rtol)) {
    return message("The error is only ", number_text(error / largest, 1), " of the largest slope by ", input.name,
                   " here.");
  }

  // A tiny input that visibly moves the output, as that of log does, is of ordinary size for this function.
  const double effect = std::abs(comparison.estimate.value * value) / std::max(std::abs(probe.value()[output]), 1.0);
  if (std::abs(value) < min_ordinary_size && effect > precision.rtol) return std::nullopt;
  const Vector x = ordinary_point(probe, 1);
  if (x == probe.point() || probe.problem().is_structured) return std::nullopt;
  const auto largest_slope_at = [&](const Vector& at) {
    const std::optional<Tape> tape = probe.record(at);
    return tape ? largest_shared(comparable_slopes(probe, tape->row(output), coordinate), input.of(at), value) : 0;
  };
  // On one side the slope may happen to be near 0, as gelu's is at -0.75.
  const double ordinary = std::max(largest_slope_at(x), largest_slope_at(ordinary_point(probe, -1)));
  // An iteration that stops at an absolute tolerance leaves a small slope a digit or two short.
  constexpr double max_shortfall = 100;
  const bool is_nearly_right = error <= max_shortfall * precision.rtol * comparison.magnitude();
  const double fraction = is_nearly_right ? precision.rtol : precision.accumulated_roundings * precision.epsilon;
  if (!(error <= fraction * ordinary)) return std::nullopt;
  // An error that is there at ordinary values too is a wrong formula, however small it is here.
  if (compare_entry_at(probe, x, output, coordinate, Depth::provisional).outcome == Outcome::suspect)
    return std::nullopt;
  return message("The error is within the ", is_nearly_right ? "tolerance" : "rounding",
                 " of the slopes at ordinary values, which are about ", number_text(ordinary, 1), '.');
}

}  // namespace backplane::gradcheck
