#include "formats/result_json.hpp"

#include <algorithm>

namespace backplane::gradcheck {
namespace {

Json numbers_to_json(const Vector& numbers) {
  Json list = Json::array();
  for (const double number : numbers) list.push_back(number_to_json(number));
  return list;
}

Vector numbers_from_json(const Json& list) {
  Vector numbers;
  for (const Json& item : list) numbers.push_back(number_from_json(item));
  return numbers;
}

/// The enumerator whose name stands at the same position in `names`.
template <class Enum>
Enum enum_from_json(const Json& json, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, json.get<std::string>());
  require(found != names.end(), "a worker answered with the unknown name ", json_line(json));
  return static_cast<Enum>(found - names.begin());
}

Json finding_to_json(const OperatorFinding& finding, JsonForm form) {
  Json json = fault_to_json(finding.fault, form);
  if (!finding.saved_case.empty()) json["case"] = Json::parse(finding.saved_case);
  if (finding.dtype) json["dtype"] = std::string(dtype_name(*finding.dtype));
  json["again"] = finding.repeat_command;
  if (!finding.debug_command.empty()) json["debug"] = finding.debug_command;
  if (finding.is_known) json["known"] = true;
  if (!finding.reproduction.empty()) json["reproduction"] = finding.reproduction;
  return json;
}

OperatorFinding finding_from_json(const Json& json) {
  return {fault_from_json(json),
          dtype_named(json.value("dtype", "")),
          json.contains("case") ? json_line(json["case"]) : "",
          json.at("again"),
          json.value("debug", ""),
          json.value("known", false),
          json.value("reproduction", "")};
}

}  // namespace

Json fault_to_json(const Fault& fault, JsonForm form) {
  Json json;
  json["kind"] = std::string(name_of(fault.kind));
  json["subject"] = fault.subject;
  json["message"] = form == JsonForm::report ? explained_message(fault) : fault.message;
  json["pattern"] = fault.pattern ? Json(std::string(name_of(fault.pattern->kind))) : Json();
  if (fault.pattern && form == JsonForm::lossless) json["explanation"] = fault.pattern->explanation;
  json["order"] = fault.order;
  if (fault.is_warning) json["warning"] = true;
  if (fault.is_slight && form == JsonForm::lossless) json["slight"] = true;
  if (fault.is_forward_mode) json["forward_mode"] = true;
  if (form == JsonForm::lossless)
    json["condition"] = {fault.condition.input_layout, fault.condition.upstream_layout, fault.condition.needed};
  json["details"] = fault.details;
  if (fault.entry) {
    const Entry& entry = *fault.entry;
    json["entry"] = {{"input", entry.input},
                     {"input_element", entry.input_element},
                     {"output", entry.output},
                     {"output_element", entry.output_element},
                     {"backward", number_to_json(entry.backward)},
                     {"numeric", number_to_json(entry.numeric)},
                     {"error", number_to_json(entry.error)},
                     {"step", number_to_json(entry.step)}};
  }
  if (const Evidence& evidence = fault.evidence; !evidence.rows.empty()) {
    json["evidence"] = {{"rows", evidence.rows},
                        {"columns", evidence.columns},
                        {"backward", numbers_to_json(evidence.backward)},
                        {"numeric", numbers_to_json(evidence.numeric)},
                        {"steps", numbers_to_json(evidence.steps)},
                        {"differences", numbers_to_json(evidence.differences)}};
  }
  return json;
}

Fault fault_from_json(const Json& json) {
  Fault fault;
  fault.kind = enum_from_json<FaultKind>(json.at("kind"), fault_kind_names);
  json.at("subject").get_to(fault.subject);
  json.at("message").get_to(fault.message);
  if (!json.at("pattern").is_null())
    fault.pattern = Pattern{enum_from_json<PatternKind>(json["pattern"], pattern_kind_names), json.at("explanation")};
  json.at("order").get_to(fault.order);
  fault.is_warning = json.value("warning", false);
  fault.is_slight = json.value("slight", false);
  fault.is_forward_mode = json.value("forward_mode", false);
  if (json.contains("condition")) fault.condition = {json["condition"][0], json["condition"][1], json["condition"][2]};
  json.at("details").get_to(fault.details);
  if (json.contains("entry")) {
    const Json& entry = json["entry"];
    fault.entry = Entry{entry.at("input"),
                        entry.at("input_element"),
                        entry.at("output"),
                        entry.at("output_element"),
                        number_from_json(entry.at("backward")),
                        number_from_json(entry.at("numeric")),
                        number_from_json(entry.at("error")),
                        number_from_json(entry.at("step"))};
  }
  if (json.contains("evidence")) {
    const Json& evidence = json["evidence"];
    fault.evidence = Evidence{evidence.at("rows"),
                              evidence.at("columns"),
                              numbers_from_json(evidence.at("backward")),
                              numbers_from_json(evidence.at("numeric")),
                              numbers_from_json(evidence.at("steps")),
                              numbers_from_json(evidence.at("differences"))};
  }
  return fault;
}

Json result_to_json(const OperatorResult& result, JsonForm form) {
  const Summary& summary = result.summary;
  Json json;
  json["name"] = result.name;
  json["verdict"] = std::string(to_string(summary.verdict));
  if (result.is_known) json["known"] = true;
  json["cases"] = result.counts.cases;
  json["failed"] = result.counts.failed;
  json["dropped"] = result.counts.dropped;
  json["largest_size"] = result.counts.largest_size;
  json["evaluations"] = summary.evaluations;
  json["kinks"] = summary.kinks;
  json["unjudged"] = summary.unjudged;
  json["order"] = summary.order;
  json["sensitivity"] = summary.sensitivity ? Json(*summary.sensitivity) : Json();
  json["notes"] = summary.notes;
  json["findings"] = Json::array();
  for (const OperatorFinding& finding : result.findings) json["findings"].push_back(finding_to_json(finding, form));
  json["warnings"] = Json::array();
  for (const OperatorFinding& warning : result.warnings) json["warnings"].push_back(finding_to_json(warning, form));
  json["library"] = result.library ? Json(*result.library) : Json();
  return json;
}

OperatorResult result_from_json(const Json& json) {
  OperatorResult result;
  Summary& summary = result.summary;
  json.at("name").get_to(result.name);
  summary.verdict = enum_from_json<Verdict>(json.at("verdict"), verdict_names);
  result.counts = {json.at("cases"), json.at("failed"), json.at("dropped"), json.at("largest_size")};
  json.at("evaluations").get_to(summary.evaluations);
  json.at("kinks").get_to(summary.kinks);
  json.at("unjudged").get_to(summary.unjudged);
  json.at("order").get_to(summary.order);
  if (!json.at("sensitivity").is_null()) summary.sensitivity = json["sensitivity"].get<double>();
  json.at("notes").get_to(summary.notes);
  for (const Json& finding : json.at("findings")) result.findings.push_back(finding_from_json(finding));
  for (const Json& warning : json.at("warnings")) result.warnings.push_back(finding_from_json(warning));
  if (!json.at("library").is_null()) result.library = json["library"].get<std::string>();
  return result;
}

}  // namespace backplane::gradcheck
