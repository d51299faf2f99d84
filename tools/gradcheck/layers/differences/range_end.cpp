#include "differences/range_end.hpp"

#include <algorithm>

#include "differences/confirm.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// The two approaches differ in distance by this factor, which changes even a logarithmic pole by a fifth.
constexpr double distance_ratio = 64;
/// They show a limit if they agree to this fraction, and the end is wrong if it is off by several times as much.
constexpr double limit_tolerance = 0.01;
constexpr double min_error_in_tolerances = 5;

/// 1 or -1 for the way into the range from a closed end, and else 0.
double way_inward(const Probe& probe, std::size_t j) {
  const std::array<bool, 2>& closed = probe.problem().inputs[probe.input_at(j).position].closed;
  if (closed[0] && probe.point()[j] == probe.range_of(j).low) return 1;
  return closed[1] && probe.point()[j] == probe.range_of(j).high ? -1 : 0;
}

std::optional<Tape> record_inside(Probe& probe, double distance, Generator& random) {
  Vector x = probe.point();
  for (std::size_t j = 0; j < x.size(); ++j) {
    const double scale = std::min(probe.range_of(j).high - probe.range_of(j).low, std::max(std::abs(x[j]), 1.0));
    x[j] = probe.round(j, x[j] + way_inward(probe, j) * between(random, 0.2, 1) * distance * scale);
  }
  return probe.record(x);
}

}  // namespace

bool is_on_closed_end(const Probe& probe) {
  const auto is_closed = [](const Input& input) { return input.closed[0] || input.closed[1]; };
  return std::ranges::any_of(probe.problem().inputs, is_closed) &&
         std::ranges::any_of(indices(0, probe.point().size()),
                             [&](std::size_t j) { return way_inward(probe, j) != 0; });
}

void check_closed_ends(Probe& probe, Generator& random) {
  const double distance = std::sqrt(probe.precision().epsilon) / safety_factor;
  const std::optional<Tape> far = record_inside(probe, distance * distance_ratio, random);
  const std::optional<Tape> near = record_inside(probe, distance, random);
  if (!far || !near) return;
  std::vector<Vector> limits;
  Vector tolerances;
  for (std::size_t i = 0; i < probe.value().size(); ++i) {
    const Vector& limit = limits.emplace_back(near->row(i));
    const double tolerance = tolerances.emplace_back(limit_tolerance * largest_of(limit) +
                                                     2 * distance * distance_ratio * std::abs(near->value()[i]));
    const Vector before = far->row(i);
    // A slope that falls towards the end has the limit 0.
    const bool vanishes = largest_of(limit) <= largest_of(before) / 2;
    if (vanishes) tolerances.back() += largest_of(before);
    // One unbounded slope makes NaN of the others too, through a 0 in the upstream gradient.
    const auto agree = [&](double a, double b) { return std::abs(a - b) <= tolerances.back(); };
    if (!std::isfinite(tolerance) || !std::ranges::equal(limit, before, agree)) return;
  }

  const Conventions& conventions = probe.problem().traits.conventions;
  const Tape tape = record_at_point(probe);
  for (std::size_t i = 0; i < limits.size(); ++i) {
    const Vector row = tape.row(i);
    for (std::size_t j = 0; j < row.size(); ++j) {
      const bool is_accepted =
          !(std::isfinite(row[j]) ? conventions.any_value_at_kink : conventions.nan_at_kink).empty();
      if (way_inward(probe, j) == 0 || is_accepted ||
          std::abs(row[j] - limits[i][j]) <= min_error_in_tolerances * tolerances[i])
        continue;
      const Comparison comparison{
          Outcome::suspect, row[j], {limits[i][j], tolerances[i], distance, false, 0}, tolerances[i]};
      Fault fault = mismatch_at(probe, FaultKind::mismatch, i, j, comparison,
                                message("but it tends to ", number_text(limits[i][j], 3), " from inside the range."));
      fault.pattern =
          Pattern{PatternKind::range_end, message("It is wrong only at the end of the range, where ",
                                                  probe.input_at(j).name, " is ", number_text(probe.point()[j]), '.')};
      throw_fault(std::move(fault));
    }
  }
}

}  // namespace backplane::gradcheck
