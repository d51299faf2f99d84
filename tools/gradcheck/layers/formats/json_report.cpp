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

Baseline baseline_from_report(const std::string& file, std::string_view text) {
  const std::string refusal = file + ": a baseline must be a report that gradcheck --json wrote, but ";
  // The cases are most of a report, and lie deeper than anything that is needed here.
  constexpr int depth_of_findings = 5;
  const auto is_needed = [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    return depth <= depth_of_findings;
  };
  const Json report = Json::parse(text, is_needed, /*allow_exceptions=*/false);
  require(!report.is_discarded(), refusal, "this is not JSON");
  require(report.contains("format") && report.contains("operators") && report["operators"].is_array(), refusal,
          R"(this lacks "format" or the list of "operators")");
  require(report["format"] == 1, file, ": the report has format ", json_line(report["format"]),
          ", but this gradcheck reads format 1");
  Baseline baseline;
  try {
    for (const Json& op : report["operators"]) {
      const std::string name = op.at("name");
      if (op.at("verdict") == "undecided") baseline.add_undecided(name);
      const auto add_all = [&](const Json& findings, bool are_warnings) {
        for (const Json& each : findings)
          baseline.add(name,
                       {each.at("kind"), each.at("subject"), each.at("order"), each.value("warning", are_warnings)});
      };
      add_all(op.at("findings"), false);
      add_all(op.value("warnings", Json::array()), true);
    }
  } catch (const Json::exception& error) {
    const std::string_view account = error.what();
    fail(refusal, "in this one, ", account.substr(account.find("] ") + 2));
  }
  return baseline;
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
