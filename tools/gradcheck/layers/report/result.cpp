#include "report/result.hpp"

namespace backplane::gradcheck {

void OperatorResult::merge(const OperatorResult& more) {
  summary.merge(more.summary);
  counts.cases += more.counts.cases;
  counts.failed += more.counts.failed;
  counts.dropped += more.counts.dropped;
  findings.insert(findings.end(), more.findings.begin(), more.findings.end());
}

OperatorResult failed_result(OperatorFinding finding, int64_t cases) {
  OperatorResult result;
  result.summary.verdict = Verdict::fail;
  result.counts = {.cases = cases, .failed = cases};
  result.findings.push_back(std::move(finding));
  return result;
}

std::string explained_message(const Fault& fault) {
  return fault.pattern ? fault.message + '\n' + fault.pattern->explanation : fault.message;
}

}  // namespace backplane::gradcheck
