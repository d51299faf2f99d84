#include "point/statistics.hpp"

#include <algorithm>

#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// Whether an output is so large that a change of ordinary size in it would be lost in its rounding. That it does not
/// move then says nothing about its slope.
bool hides_ordinary_slopes(const Probe& probe, std::size_t output) {
  constexpr double max_rounding = 0.1;
  return probe.precision().epsilon * std::abs(probe.value()[output]) > max_rounding;
}

}  // namespace

void Statistics::count(const Probe& probe, const Jacobians& jacobians) {
  for (std::size_t column = 0; column < jacobians.coordinates.size(); ++column) {
    const Segment& input = probe.input_at(jacobians.coordinates[column]);
    Columns& counts = of(input.name);
    bool resolved = false;
    bool hidden = false;
    bool open = false;
    for (std::size_t row = 0; row < jacobians.outputs.size(); ++row) {
      const Comparison& entry = jacobians.at(row, column);
      resolved |= entry.outcome == Outcome::resolved;
      hidden |= entry.outcome == Outcome::zero && hides_ordinary_slopes(probe, jacobians.outputs[row]);
      open |= entry.outcome == Outcome::unjudged;
      unjudged += entry.outcome == Outcome::unjudged ? 1 : 0;
      if (entry.outcome == Outcome::resolved)
        counts.sensitivity = std::min(counts.sensitivity, entry.tolerance / entry.magnitude());
    }
    if (resolved || !(open || hidden)) {
      ++(resolved ? counts.resolved : counts.zero);
      continue;
    }
    unjudged += open ? 0 : 1;
    if (counts.unresolved++ == 0) counts.first_unresolved = input.element_name(jacobians.coordinates[column]);
  }
}

void Statistics::conclude(Summary& result, bool has_failed, Points points) const {
  result.order = order;
  result.kinks = kinks;
  result.unjudged = unjudged;
  if (has_failed) {
    result.verdict = Verdict::fail;
    return;
  }
  result.verdict = inputs_.empty() ? Verdict::undecided : Verdict::pass;
  for (const auto& [name, columns] : inputs_) {
    if (columns.resolved > 0) result.sensitivity = std::max(result.sensitivity.value_or(0), columns.sensitivity);
    // Where most derivatives could not be measured, the few that could are no fair sample.
    const int64_t judged = columns.resolved + columns.zero;
    const bool is_decided = columns.resolved > 0 ? 10 * judged > columns.unresolved : judged > columns.unresolved;
    if (points == Points::one ? columns.unresolved == 0 : is_decided) continue;
    result.verdict = Verdict::undecided;
    result.notes.push_back(
        points == Points::one
            ? message("The derivative by ", columns.first_unresolved,
                      columns.unresolved > 1 ? message(", and ", columns.unresolved - 1, " more,") : "",
                      " could not be compared: the forward is too noisy here, or has no derivative. Try another point.")
            : message("The gradient of ", name,
                      " could not be compared: the forward is too noisy, or has no derivative, ",
                      "at nearly every point tried. A hint with the range that it is meant for may decide it."));
  }
  if (!narrowed_output.empty()) {
    result.notes.push_back(
        message("For float64 inputs, ", narrowed_output, " was float32, and was checked to that precision."));
  }
  if (!first_order_reason.empty())
    result.notes.push_back("Second derivatives were not checked: " + first_order_reason + ".");
}

std::vector<std::string> notes_on(const Conventions& conventions) {
  std::vector<std::string> notes;
  const auto add = [&](const std::string& what, const std::string& reason) {
    if (!reason.empty()) notes.push_back(message("Accepted ", what, ": ", reason, reason.ends_with('.') ? "" : "."));
  };
  add("NaN at a kink", conventions.nan_at_kink);
  add("any value at a kink", conventions.any_value_at_kink);
  add("a relative error of " + number_text(conventions.rtol), conventions.looser_tolerance);
  return notes;
}

}  // namespace backplane::gradcheck
