#include "library/results.hpp"

#include <algorithm>

#include "formats/json_report.hpp"
#include "probe/text.hpp"
#include "report/files.hpp"
#include "report/terminal.hpp"
#include "report/text.hpp"

namespace backplane::gradcheck {
namespace {

template <class Enum>
Enum enum_named(const std::string& name, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "gradcheck: a finding has the unknown kind or pattern \"", name, '"');
  return static_cast<Enum>(found - names.begin());
}

OperatorFinding from_finding(const Finding& finding) {
  Fault fault = make_fault(enum_named<FaultKind>(finding.kind, fault_kind_names), finding.subject, finding.message);
  if (!finding.pattern.empty())
    fault.pattern = Pattern{enum_named<PatternKind>(finding.pattern, pattern_kind_names), finding.explanation};
  fault.details = finding.details;
  fault.order = finding.order;
  fault.entry = finding.entry;
  fault.evidence = finding.evidence;
  fault.is_warning = finding.is_warning;
  fault.is_forward_mode = finding.is_forward_mode;
  fault.condition = finding.condition;
  return {.fault = std::move(fault),
          .dtype = finding.dtype,
          .saved_case = finding.saved_case,
          .reproduction = finding.reproduction};
}

std::vector<OperatorResult> from_results(std::span<const Result> given) {
  std::vector<OperatorResult> results;
  std::ranges::transform(given, std::back_inserter(results), from_result);
  return results;
}

uint64_t seed_of(std::span<const Result> results) { return results.empty() ? Options().seed : results[0].seed; }

}  // namespace

OperatorResult from_result(const Result& given) {
  OperatorResult result;
  result.name = given.name;
  result.summary = {given.verdict, given.notes,    given.sensitivity, given.order,
                    given.kinks,   given.unjudged, given.evaluations};
  result.counts = {given.cases, given.failed, given.dropped, given.largest_size};
  for (const Finding& finding : given.findings) result.findings.push_back(from_finding(finding));
  for (const Finding& warning : given.warnings) result.warnings.push_back(from_finding(warning));
  result.seconds = given.seconds;
  return result;
}

Finding to_finding(const OperatorFinding& found, std::vector<Tensor> inputs) {
  const Fault& fault = found.fault;
  return {.kind = std::string(name_of(fault.kind)),
          .subject = fault.subject,
          .message = fault.message,
          .pattern = fault.pattern ? std::string(name_of(fault.pattern->kind)) : "",
          .explanation = fault.pattern ? fault.pattern->explanation : "",
          .details = fault.details,
          .order = fault.order,
          .entry = fault.entry,
          .evidence = fault.evidence,
          .what_to_look_for = what_to_look_for(fault),
          .is_warning = fault.is_warning,
          .inputs = std::move(inputs),
          .saved_case = found.saved_case,
          .dtype = found.dtype,
          .is_forward_mode = fault.is_forward_mode,
          .condition = fault.condition,
          .output_shapes = fault.output_shapes,
          .random_seed = fault.random_seed,
          .upstream = fault.upstream,
          .reproduction = found.reproduction};
}

Result to_result(OperatorResult found, const Options& options,
                 const std::function<std::vector<Tensor>(const OperatorFinding&)>& inputs_of) {
  if (options.strict) found.fail_on_warnings();
  Result result{.verdict = found.summary.verdict,
                .findings = {},
                .notes = found.summary.notes,
                .sensitivity = found.summary.sensitivity,
                .order = found.summary.order,
                .kinks = found.summary.kinks,
                .unjudged = found.summary.unjudged,
                .evaluations = found.summary.evaluations,
                .cases = found.counts.cases,
                .failed = found.counts.failed,
                .dropped = found.counts.dropped,
                .largest_size = found.counts.largest_size,
                .name = options.name.empty() ? found.name : options.name,
                .seed = options.seed,
                .seconds = found.seconds};
  for (const OperatorFinding& finding : found.findings)
    result.findings.push_back(to_finding(finding, inputs_of(finding)));
  for (const OperatorFinding& warning : found.warnings)
    result.warnings.push_back(to_finding(warning, inputs_of(warning)));
  return result;
}

std::string to_string(const Result& result) {
  const OperatorResult found = from_result(result);
  std::string text(to_string(result.verdict));
  if (result.sensitivity) text += ", to " + number_text(*result.sensitivity, 1);
  if (result.kinks > 0) text += ", with " + counted(result.kinks, "kink");
  text += message("; ", counted(result.cases, "case"), ", ", coverage_text(found), '\n');
  const auto add = [&](std::string_view label, const OperatorFinding& finding) {
    text += message(label, ": ", printable(finding.fault.subject), '\n', indented(finding_body(finding)));
  };
  for (const OperatorFinding& finding : found.findings) add("Finding", finding);
  for (const OperatorFinding& warning : found.warnings) add("Warning", warning);
  for (const std::string& note : result.notes) text += indented(note);
  return text;
}

std::string terminal_report(std::span<const Result> results) {
  const std::vector<OperatorResult> found = from_results(results);
  TerminalStyle style;
  for (const OperatorResult& result : found) style.name_width = std::max(style.name_width, result.name.size());
  std::string text;
  for (const OperatorResult& result : found) text += terminal_text(result, style);
  return message(text, '\n', totals_text(found), '\n');
}

std::string json_report(std::span<const Result> results) {
  return json_report(from_results(results), seed_of(results));
}

std::string junit_report(std::span<const Result> results) {
  double seconds = 0;
  for (const Result& result : results) seconds += result.seconds;
  return junit_report(from_results(results), seconds);
}

std::string html_report(std::span<const Result> results) {
  return html_report(from_results(results), seed_of(results));
}

std::string saved_cases(std::span<const Result> results) { return failures_as_cases(from_results(results)); }

}  // namespace backplane::gradcheck
