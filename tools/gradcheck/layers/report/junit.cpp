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

}  // namespace

std::string junit_report(const std::vector<OperatorResult>& results, double seconds) {
  const std::string totals =
      message("tests=\"", results.size(), "\" failures=\"", count_verdict(results, Verdict::fail), "\" errors=\"",
              count_verdict(results, Verdict::undecided), '"', time_attribute(seconds));
  // That schema has `skipped` on a suite alone.
  std::string xml =
      message("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites ", totals, ">\n<testsuite name=\"gradcheck\" ",
              totals, " skipped=\"", count_verdict(results, Verdict::skipped), "\">\n");
  for (const OperatorResult& result : results) {
    xml +=
        R"(<testcase classname="gradcheck" name=")" + escaped(result.name) + '"' + time_attribute(result.seconds) + '>';
    std::string body;
    for (const OperatorFinding& finding : result.findings)
      body += finding_title(finding) + '\n' + finding_body(finding) + '\n';
    for (const std::string& note : result.summary.notes) body += note + '\n';
    if (result.summary.verdict == Verdict::fail) {
      const Fault& first = result.findings.at(0).fault;
      xml += message("<failure type=\"", name_of(first.kind), "\" message=\"", escaped(explained_message(first)), "\">",
                     escaped(body), "</failure>");
    } else if (result.summary.verdict == Verdict::undecided) {
      xml += R"(<error type="undecided" message="The gradient could not be judged">)" + escaped(body) + "</error>";
    } else if (result.summary.verdict == Verdict::skipped) {
      xml += "<skipped message=\"" + escaped(result_summary(result)) + "\"/>";
    }
    xml += "</testcase>\n";
  }
  return xml + "</testsuite>\n</testsuites>\n";
}

}  // namespace backplane::gradcheck
