#include "formats/findings.hpp"

#include "formats/case_file.hpp"

namespace backplane::gradcheck {

OperatorFinding finding_at(Fault fault, const Call& call) {
  OperatorFinding finding{.fault = std::move(fault), .saved_case = case_from_call(call)};
  for (const Input& input : problem_of(call).inputs) {
    if (input.varied) finding.dtype = input.value.dtype();
  }
  return finding;
}

OperatorResult to_operator_result(const SearchResult& searched) {
  OperatorResult result;
  result.summary = searched.summary;
  result.counts = searched.counts;
  for (const FailingCall& failure : searched.failures)
    result.findings.push_back(finding_at(failure.fault, failure.call));
  for (const FailingCall& warning : searched.warnings)
    result.warnings.push_back(finding_at(warning.fault, warning.call));
  return result;
}

}  // namespace backplane::gradcheck
