#include "explain/illustrate.hpp"

#include <algorithm>

#include "differences/entry.hpp"
#include "point/check_point.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

constexpr std::size_t max_evidence_size = 24;
constexpr std::size_t max_entries_in_line = 6;

/// Up to `max_count` neighbouring indices of [begin, end), around `centre`.
std::vector<std::size_t> window(std::size_t begin, std::size_t end, std::size_t centre, std::size_t max_count) {
  const std::size_t count = std::min(max_count, end - begin);
  const std::size_t first = std::clamp(centre - std::min(centre, count / 2), begin, end - count);
  return indices(first, first + count);
}

/// The row at fault, with the two versions of each entry one above the other.
void add_row_lines(Fault& finding, Probe& probe, const Segment& input, std::size_t output, std::size_t coordinate) {
  const Jacobians row = compare_jacobians(
      probe, {output}, window(input.offset, input.end(), coordinate, max_entries_in_line), Depth::provisional);
  const int digits = digits_to_differ(finding.entry->backward, finding.entry->numeric);
  std::vector<std::string> backward;
  std::vector<std::string> numeric;
  for (const Comparison& entry : row.entries) {
    const Estimate& estimate = entry.estimate;
    backward.push_back(number_text(entry.backward, digits));
    if (estimate.kink) {
      numeric.push_back(number_text(estimate.value - estimate.error / 2, 3) + ".." +
                        number_text(estimate.value + estimate.error / 2, 3));
    } else {
      numeric.push_back(std::isnan(estimate.value)
                            ? "?"
                            : number_text(std::abs(estimate.value) <= estimate.error ? 0 : estimate.value, digits));
    }
    const std::size_t width = std::max(backward.back().size(), numeric.back().size());
    for (std::string* text : {&backward.back(), &numeric.back()}) text->insert(0, width - text->size(), ' ');
  }
  const bool whole = row.coordinates.size() == input.count && input.shape.rank() <= 1;
  const std::string which =
      whole ? ""
            : message("  for ", input.element_name(row.coordinates.front()),
                      row.coordinates.size() > 1 ? " to " + input.element_name(row.coordinates.back()) : "");
  finding.details.push_back(message("backward  ", backward, which));
  if (finding.has_pattern(PatternKind::range_end)) return;
  finding.details.push_back(
      message("numeric   ", numeric,
              finding.kind == FaultKind::subgradient ? "" : "  ± " + number_text(finding.entry->error, 1)));
}

Evidence evidence_around(Probe& probe, const Segment& input, const Segment& result, std::size_t output,
                         std::size_t coordinate) {
  const Jacobians both =
      compare_jacobians(probe, window(result.offset, result.end(), output, max_evidence_size),
                        window(input.offset, input.end(), coordinate, max_evidence_size), Depth::provisional);
  Evidence evidence;
  for (const std::size_t i : both.outputs) evidence.rows.push_back(result.element_name(i));
  for (const std::size_t j : both.coordinates) evidence.columns.push_back(input.element_name(j));
  for (const Comparison& entry : both.entries) {
    evidence.backward.push_back(entry.backward);
    evidence.numeric.push_back(entry.outcome == Outcome::unjudged ? not_a_number : entry.estimate.value);
  }
  Ladder ladder(probe, probe.point(), probe.value(), coordinate);
  for (const Rung* rung : ladder.all_rungs()) {
    evidence.steps.push_back(rung->step);
    evidence.differences.push_back(rung->slope(output));
  }
  return evidence;
}

/// What a program needs beside the inputs to reproduce an entry. At second order the later inputs are upstream
/// gradients.
void record_circumstances(Fault& finding, const Probe& probe, std::size_t input_count) {
  finding.random_seed = probe.random_seed();
  const auto add_shape = [&](Dims shape) { finding.output_shapes.emplace_back(shape.begin(), shape.end()); };
  for (const Input& upstream : std::span(probe.problem().inputs).subspan(input_count)) {
    finding.upstream.push_back(reals_of(upstream.value));
    add_shape(upstream.value.shape());
  }
  if (finding.order == 2) return;
  for (const Segment& output : probe.outputs()) add_shape(output.shape);
}

}  // namespace

const Segment& segment_for(const std::vector<Segment>& segments, std::size_t position) {
  return *std::ranges::find(segments, position, &Segment::position);
}

void illustrate(Fault& finding, const Problem& problem, const std::string& settings, uint64_t seed) {
  finding.details = {inputs_text(problem) + settings};
  if (!finding.entry) return;
  try {
    const Problem judged = finding.order == 2 ? gradient_problem(problem, seed) : problem;
    Probe probe(judged);
    if (probe.skip_reason()) return;
    const Segment& input = segment_for(probe.inputs(), finding.entry->input);
    const Segment& result = segment_for(probe.outputs(), finding.entry->output);
    const std::size_t coordinate = input.offset + static_cast<std::size_t>(finding.entry->input_element);
    const std::size_t output = result.offset + static_cast<std::size_t>(finding.entry->output_element);
    finding.details = {inputs_text(judged) + settings};
    record_circumstances(finding, probe, problem.inputs.size());
    if (input.count > max_evidence_size)
      finding.details[0] +=
          message(", ", input.element_name(coordinate), " = ", number_text(probe.point()[coordinate]));
    if (finding.order == 1)
      finding.details[0] +=
          probe.value().size() == 1 ? ", upstream = 1" : message(", upstream = 1 at ", result.element_name(output));
    add_row_lines(finding, probe, input, output, coordinate);
    finding.evidence = evidence_around(probe, input, result, output, coordinate);
  } catch (const Fault& another) {
    finding.details.push_back("Also: " + another.message);
  } catch (const NotRepeatable&) {
    finding.details.emplace_back("Also: the forward gives different results for the same inputs.");
  }
}

}  // namespace backplane::gradcheck
