#include "worker/reference_case.hpp"

#include <algorithm>

#include "explain/illustrate.hpp"
#include "formats/expected.hpp"
#include "formats/findings.hpp"

namespace backplane::gradcheck {
namespace {

bool is_checked_in_float64(const Call& call, const std::vector<Domain>& hinted) {
  const DType wide = has_complex_tensor(call) ? complex128 : float64;
  const auto allows_it = [&](const Domain& domain) { return domain.dtypes.contains(wide); };
  return checkable_dtypes(call.op).contains(wide) && (hinted.empty() || std::ranges::any_of(hinted, allows_it));
}

std::vector<Fault> check_by_differences(Call& call, const std::vector<Domain>& hinted, const std::string& place,
                                        uint64_t seed, OperatorResult& result) {
  apply_first_fitting_domain(call, hinted);
  const bool has_float32 = std::ranges::any_of(
      tensors_of(call), [](const TensorSlot& slot) { return real_dtype(slot.tensor->dtype()) == float32; });
  Statistics statistics;
  PointResult point = check_call(call, {}, has_float32 && is_checked_in_float64(call, hinted), seed, statistics);
  for (Fault& fault : point.faults) illustrate(fault, problem_of(call), settings_text(call), seed);
  Summary& summary = result.summary;
  summary.notes = notes_on(call.traits.conventions);
  statistics.conclude(summary, point.has_failed(), Points::one);
  if (point.skip_reason && !point.has_failed()) {
    summary.verdict = Verdict::undecided;
    summary.notes.insert(summary.notes.begin(),
                         message(place, ": nothing could be compared: ", point.skip_reason->text));
    result.counts.dropped = 1;
  }
  return std::move(point.faults);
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
  const ForwardCount forwards;
  std::vector<Fault> faults;
  if (reference.has_expected_results()) {
    if (std::optional<Fault> fault = check_expected_results(call, reference))
      faults.emplace_back(std::move(*fault)).details = {call_text(call)};
  } else if (const std::string skip = reason_to_skip(call.op, hinted); !skip.empty()) {
    return one_case_result(Verdict::skipped, {skip});
  } else {
    faults = check_by_differences(call, hinted, reference.place, seed, result);
  }
  result.summary.evaluations = forwards.value();
  if (!reference.must_refuse && result.counts.dropped == 0)
    result.counts.largest_size = largest_size_in(problem_of(call));

  for (Fault& fault : faults) {
    fault.details.insert(fault.details.begin(),
                         reference.note ? reference.place + ": " + *reference.note : reference.place);
    std::vector<OperatorFinding>& list = fault.is_warning ? result.warnings : result.findings;
    OperatorFinding& finding = list.emplace_back(finding_at(std::move(fault), call));
    if (reference.has_expected_results()) finding.saved_case = reference.line;
  }
  if (result.findings.empty()) return result;
  result.summary.verdict = Verdict::fail;
  result.counts.failed = 1;
  return result;
}

}  // namespace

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
