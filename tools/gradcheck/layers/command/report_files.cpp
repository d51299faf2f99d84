#include "command/report_files.hpp"

#include "command/python.hpp"
#include "command_line/command_line.hpp"
#include "formats/json_report.hpp"
#include "report/files.hpp"

namespace backplane::gradcheck {

ReportFiles::ReportFiles(const CommandLine& options) {
  std::vector<std::string> inputs = tools::targets_or_default(options.targets);
  for (std::string& input : inputs) {
    if (is_python_target(input)) input = python_source_of(input);
  }
  inputs.insert(inputs.end(), options.references.begin(), options.references.end());
  const uint64_t seed = options.seed;
  add({"--json", {options.json, inputs}, [=](const auto& results, double) { return json_report(results, seed); }});
  // Only the JSON report may replace the baseline, which renews it.
  if (!options.baseline.empty()) inputs.push_back(options.baseline);
  add({"--junit", {options.junit, inputs}, [](const auto& results, double seconds) {
         return junit_report(results, seconds);
       }});
  add({"--html", {options.html, inputs}, [=](const auto& results, double) { return html_report(results, seed); }});
  add({"--save-failures", {options.save_failures, inputs}, [](const auto& results, double) {
         return failures_as_cases(results);
       }});
}

void ReportFiles::add(Report report) {
  for (const Report& other : reports_) {
    require(!report.file.would_replace(other.file), other.option, " and ", report.option, " name the same file, ",
            report.file.path(), ", so one report would be lost");
  }
  if (report.file.wanted()) reports_.push_back(std::move(report));
}

std::vector<std::string> ReportFiles::write(const std::vector<OperatorResult>& results, double seconds) const {
  std::vector<std::string> failures;
  for (const Report& report : reports_) {
    try {
      report.file.write(report.text(results, seconds));
    } catch (const std::exception& error) {
      failures.emplace_back(error.what());
    }
  }
  return failures;
}

}  // namespace backplane::gradcheck
