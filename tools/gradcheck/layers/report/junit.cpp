#include <algorithm>
#include <charconv>

#include "report/files.hpp"
#include "report/text.hpp"

namespace backplane::gradcheck {
namespace {

/// The schema of Jenkins' xUnit plugin allows three decimals, and no exponent.
std::string time_attribute(double seconds) {
  std::array<char, 32> digits{};
  const char* end =
      std::to_chars(digits.data(), digits.data() + digits.size(), seconds, std::chars_format::fixed, 3).ptr;
  return message(" time=\"", std::string_view(digits.data(), end), '"');
}

std::string findings_as_lines(const std::vector<OperatorFinding>& findings, std::string_view label) {
  std::string text;
  for (const OperatorFinding& finding : findings)
    text += message(finding.is_known ? "known  " : label, finding_title(finding), '\n', finding_body(finding), '\n');
  return text;
}

std::string summary_lines(const OperatorResult& result) {
  std::string text = result_summary(result) + '\n';
  for (const std::string& note : result.summary.notes) text += note + '\n';
  return text;
}

/// What stands inside a <testcase>. One that the baseline knows counts as skipped, as an expected failure usually does.
std::string outcome_xml(const OperatorResult& result) {
  const std::string body = escaped(findings_as_lines(result.findings, "") + summary_lines(result));
  std::string output = escaped(findings_as_lines(result.warnings, "warning  "));
  std::string xml;
  if (result.is_known) {
    xml = message("<skipped message=\"Known from the baseline: ", to_string(result.summary.verdict), "\"/>");
    output = body + output;
  } else if (result.summary.verdict == Verdict::fail) {
    const Fault& first = std::ranges::min(result.findings, {}, &OperatorFinding::is_known).fault;
    xml = message("<failure type=\"", name_of(first.kind), "\" message=\"", escaped(explained_message(first)), "\">",
                  body, "</failure>");
  } else if (result.summary.verdict == Verdict::undecided) {
    xml = R"(<error type="undecided" message="The gradient could not be judged">)" + body + "</error>";
  } else if (result.summary.verdict == Verdict::skipped) {
    xml = "<skipped message=\"" + escaped(result_summary(result)) + "\"/>";
  }
  return output.empty() ? xml : xml + "<system-out>" + output + "</system-out>";
}

}  // namespace

std::string junit_report(const std::vector<OperatorResult>& results, double seconds) {
  const std::string totals =
      message("tests=\"", results.size(), "\" failures=\"", count_verdict(results, Verdict::fail), "\" errors=\"",
              count_verdict(results, Verdict::undecided), '"', time_attribute(seconds));
  // That schema has `skipped` on a suite alone.
  std::string xml = message(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites ", totals, ">\n<testsuite name=\"gradcheck\" ", totals,
      " skipped=\"",
      count_verdict(results, Verdict::skipped) + std::ranges::count(results, true, &OperatorResult::is_known), "\">\n");
  std::string coverage;
  for (const OperatorResult& result : results) {
    xml += R"(<testcase classname="gradcheck" name=")" + escaped(result.name) + '"' + time_attribute(result.seconds) +
           '>' + outcome_xml(result) + "</testcase>\n";
    if (result.summary.verdict != Verdict::skipped) coverage += result.name + ": " + summary_lines(result);
  }
  return xml + "<system-out>" + escaped(coverage) + "</system-out>\n</testsuite>\n</testsuites>\n";
}

}  // namespace backplane::gradcheck
