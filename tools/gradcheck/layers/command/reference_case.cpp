#include "command/reference_case.hpp"

#include <algorithm>

#include "explain/illustrate.hpp"
#include "formats/expected.hpp"
#include "search/search.hpp"

namespace backplane::gradcheck {
namespace {

/// Gives a call the ranges of the first hint that it lies within, so that no step leaves the operator's domain.
void adopt_ranges(Call& call, const std::vector<Domain>& hinted) {
  for (const Domain& domain : hinted) {
    std::map<std::string, Range> ranges;
    bool inside = true;
    for (const TensorSlot& slot : tensors_of(call)) {
      const std::vector<TensorHint>& hints = domain.args[slot.parameter].tensors;
      if (slot.item >= hints.size() || !hints[slot.item].range) continue;
      const Range range = ranges[slot.name] = *hints[slot.item].range;
      for (const double value : slot.tensor->to_vector()) inside = inside && contains(range, value);
    }
    if (!inside) continue;
    call.ranges = std::move(ranges);
    return;
  }
}

std::optional<Fault> check_by_differences(Call& call, const std::string& place, uint64_t seed, Summary& summary) {
  const bool has_float32 =
      std::ranges::any_of(tensors_of(call), [](const TensorSlot& slot) { return slot.tensor->dtype() == float32; });
  Statistics statistics;
  PointResult point =
      check_call(call, {}, has_float32 && DTypes(call.op.info().dtypes).contains(float64), seed, statistics);
  if (point.finding) illustrate(*point.finding, problem_of(call), settings_text(call), seed);
  if (point.skip_reason)
    summary.notes.push_back(message(place, ": nothing could be compared: ", point.skip_reason->text));
  statistics.conclude(summary, point.finding.has_value());
  return point.finding;
}

OperatorResult one_case_result(Verdict verdict, std::vector<std::string> notes = {}) {
  OperatorResult result;
  result.counts.cases = 1;
  result.summary.verdict = verdict;
  result.summary.notes = std::move(notes);
  return result;
}

OperatorResult check_reference_call(Call call, const std::vector<Domain>& hinted, const ReferenceCase& reference,
                                    uint64_t seed) {
  OperatorResult result = one_case_result(Verdict::pass);
  std::optional<Fault> fault;
  if (reference.has_expected_results()) {
    fault = check_expected_results(call, reference);
    if (fault) fault->details = {call_text(call)};
  } else if (const std::string skip = reason_to_skip(call.op, hinted); !skip.empty()) {
    return one_case_result(Verdict::skipped, {skip});
  } else {
    adopt_ranges(call, hinted);
    fault = check_by_differences(call, reference.place, seed, result.summary);
  }
  if (!fault) return result;

  fault->details.insert(fault->details.begin(),
                        reference.note ? reference.place + ": " + *reference.note : reference.place);
  OperatorFinding& finding = result.findings.emplace_back(finding_at(std::move(*fault), call));
  if (reference.has_expected_results()) finding.saved_case = reference.line;
  result.summary.verdict = Verdict::fail;
  result.counts.failed = 1;
  return result;
}

}  // namespace

OperatorFinding finding_at(Fault fault, const Call& call) {
  OperatorFinding finding{.fault = std::move(fault), .saved_case = case_from_call(call)};
  for (const Input& input : problem_of(call).inputs) {
    if (input.varied) finding.dtype = input.value.dtype();
  }
  return finding;
}

OperatorResult run_reference_case(Operator op, const std::vector<Domain>& hinted, const ReferenceCase& reference,
                                  uint64_t seed) {
  try {
    return check_reference_call(call_from_case(op, reference.line), hinted, reference, seed);
  } catch (const BeyondLimits& beyond) {
    if (reference.must_refuse) return one_case_result(Verdict::pass);
    Fault fault = make_fault(FaultKind::reference, "forward", "The case is refused: ", beyond.reason);
    fault.details = {reference.place};
    return failed_result({std::move(fault)});
  } catch (const std::exception& error) {
    if (!aborts_check(error)) fail(reference.place, ": ", error.what());
    return one_case_result(Verdict::undecided, {reference.place + ": " + note_on_abort(error)});
  }
}

}  // namespace backplane::gradcheck
