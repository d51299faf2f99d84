#include "formats/json_report.hpp"

#include "formats/result_json.hpp"

namespace backplane::gradcheck {

std::string json_report(const std::vector<OperatorResult>& results, uint64_t seed) {
  // One operator on each line, since indenting would give every number a line of its own.
  std::string text = message(R"({"format": 1, "seed": )", seed, R"(, "operators": [)");
  for (const OperatorResult& result : results)
    text += (&result == results.data() ? "\n" : ",\n") + json_line(result_to_json(result, JsonForm::report));
  return text + "\n]}\n";
}

std::string failures_as_cases(const std::vector<OperatorResult>& results) {
  std::string lines;
  for (const OperatorResult& result : results) {
    for (const OperatorFinding& finding : result.findings) {
      if (finding.saved_case.empty()) continue;
      Json saved = Json::parse(finding.saved_case);
      if (!saved.contains("note")) saved["note"] = message(name_of(finding.fault.kind), ": ", finding.fault.subject);
      lines += json_line(saved) + '\n';
    }
  }
  return lines;
}

}  // namespace backplane::gradcheck
