#include "run/record.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

Json numbers_to_json(const Vector& numbers) {
  Json list = Json::array();
  for (const double number : numbers) list.push_back(number_to_json(number));
  return list;
}

Json finding_to_json(const Finding& finding, const Call* call) {
  Json json;
  json["kind"] = finding.kind;
  json["subject"] = finding.subject;
  json["message"] = finding.explanation.empty() ? finding.message : finding.message + '\n' + finding.explanation;
  json["pattern"] = finding.pattern.empty() ? Json() : Json(finding.pattern);
  json["order"] = finding.order;
  json["details"] = finding.details;
  if (finding.entry) {
    const Entry& entry = *finding.entry;
    json["entry"] = {{"input", entry.input},
                     {"input_element", entry.input_element},
                     {"output", entry.output},
                     {"output_element", entry.output_element},
                     {"backward", number_to_json(entry.backward)},
                     {"numeric", number_to_json(entry.numeric)},
                     {"error", number_to_json(entry.error)},
                     {"step", entry.step}};
  }
  if (const Evidence& evidence = finding.evidence; !evidence.rows.empty()) {
    json["evidence"] = {{"rows", evidence.rows},
                        {"columns", evidence.columns},
                        {"backward", numbers_to_json(evidence.backward)},
                        {"numeric", numbers_to_json(evidence.numeric)},
                        {"steps", evidence.steps},
                        {"differences", numbers_to_json(evidence.differences)}};
  }
  if (call == nullptr) return json;
  json["case"] = call_to_json(*call);
  for (const Input& input : problem_of(*call).inputs) {
    if (input.varied) json["dtype"] = std::string(dtype_name(input.value.dtype()));
  }
  return json;
}

int severity(const Json& verdict) {
  return verdict == "fail" ? 3 : verdict == "undecided" ? 2 : verdict == "pass" ? 1 : 0;
}

}  // namespace

Json record_of(std::string_view name, const OperatorReport& report) {
  const Result& result = report.result;
  Json record;
  record["name"] = std::string(name);
  record["verdict"] = std::string(to_string(result.verdict));
  record["cases"] = report.cases;
  record["failed"] = report.failed;
  record["dropped"] = report.dropped;
  record["evaluations"] = result.evaluations;
  record["kinks"] = result.kinks;
  record["unjudged"] = result.unjudged;
  record["order"] = result.order;
  record["sensitivity"] = result.sensitivity ? Json(*result.sensitivity) : Json();
  record["notes"] = result.notes;
  record["findings"] = Json::array();
  for (std::size_t i = 0; i < result.findings.size(); ++i) {
    record["findings"].push_back(
        finding_to_json(result.findings[i], i < report.failing_calls.size() ? &report.failing_calls[i] : nullptr));
  }
  return record;
}

void merge_records(Json& total, const Json& more) {
  if (total.is_null()) {
    total = more;
    return;
  }
  if (severity(more["verdict"]) > severity(total["verdict"])) total["verdict"] = more["verdict"];
  for (const char* count : {"cases", "failed", "dropped", "evaluations", "kinks", "unjudged"}) {
    total[count] = total[count].get<int64_t>() + more[count].get<int64_t>();
  }
  total["order"] = std::max(total["order"], more["order"]);
  if (total["sensitivity"].is_null() ||
      (!more["sensitivity"].is_null() && more["sensitivity"] < total["sensitivity"])) {
    total["sensitivity"] = more["sensitivity"];
  }
  for (const Json& finding : more["findings"]) total["findings"].push_back(finding);
  // Every case may give the same note on its operator.
  for (const Json& note : more["notes"]) {
    auto& notes = total["notes"].get_ref<Json::array_t&>();
    if (std::ranges::count(notes, note) == 0) notes.push_back(note);
  }
}

}  // namespace backplane::gradcheck
