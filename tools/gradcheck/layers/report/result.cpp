#include "report/result.hpp"

namespace backplane::gradcheck {

void OperatorResult::merge(const OperatorResult& more) {
  summary.merge(more.summary);
  counts.cases += more.counts.cases;
  counts.failed += more.counts.failed;
  counts.dropped += more.counts.dropped;
  counts.largest_size = std::max(counts.largest_size, more.counts.largest_size);
  findings.insert(findings.end(), more.findings.begin(), more.findings.end());
  warnings.insert(warnings.end(), more.warnings.begin(), more.warnings.end());
}

void OperatorResult::fail_on_warnings() {
  for (OperatorFinding& warning : std::exchange(warnings, {})) {
    if (warning.is_known) {
      warnings.push_back(std::move(warning));
      continue;
    }
    findings.push_back(std::move(warning));
    summary.verdict = Verdict::fail;
    ++counts.failed;
    is_known = false;
  }
  counts.failed = std::min(counts.failed, counts.cases);
}

int64_t largest_size_in(const Problem& problem) {
  int64_t largest = 0;
  for (const Input& input : problem.inputs) {
    for (const int64_t size : input.value.shape()) largest = std::max(largest, size);
    largest = std::max(largest, std::min<int64_t>(input.value.numel(), 1));
  }
  return largest;
}

OperatorResult failed_result(OperatorFinding finding, int64_t cases) {
  OperatorResult result;
  result.summary.verdict = Verdict::fail;
  result.counts = {.cases = cases, .failed = cases};
  result.findings.push_back(std::move(finding));
  return result;
}

std::string explained_message(const Fault& fault) {
  return message(fault.message, '\n', fault.pattern ? fault.pattern->explanation + '\n' : "", what_to_look_for(fault));
}

}  // namespace backplane::gradcheck
