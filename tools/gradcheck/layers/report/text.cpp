#include "report/text.hpp"

#include <algorithm>
#include <sstream>

#include "probe/text.hpp"

namespace backplane::gradcheck {

std::string printable(std::string_view text) {
  std::string clean;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = [&](std::size_t ahead) {
      return i + ahead < text.size() ? static_cast<unsigned char>(text[i + ahead]) : 0;
    };
    const bool low_control = (byte(0) < 0x20 && byte(0) != '\n') || byte(0) == 0x7F;
    const bool high_control = byte(0) == 0xC2 && byte(1) >= 0x80 && byte(1) < 0xA0;
    const bool non_character = byte(0) == 0xEF && byte(1) == 0xBF && byte(2) >= 0xBE;
    i += high_control ? 1 : non_character ? 2 : 0;
    clean += low_control || high_control || non_character ? std::string("\uFFFD") : std::string(1, text[i]);
  }
  return clean;
}

std::string escaped(std::string_view text) {
  std::string markup;
  for (const char c : printable(text)) {
    markup += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : std::string(1, c);
  }
  return markup;
}

std::string finding_title(const OperatorFinding& finding) {
  const std::string dtype = finding.dtype ? message(*finding.dtype) : "";
  const std::string& subject = finding.fault.subject;
  return (dtype.empty() ? "" : dtype + "  ") + subject.substr(subject.starts_with("the ") ? 4 : 0);
}

std::string finding_commands(const OperatorFinding& finding) {
  // A longer one is mostly data.
  constexpr std::size_t max_reproduction_shown = 2000;
  std::string program;
  if (!finding.reproduction.empty() && !finding.fault.is_warning) {
    program = finding.reproduction.size() > max_reproduction_shown
                  ? "The finding's `reproduction` has a program that shows this.\n"
                  : "To reproduce it:\n" + indented(indented(finding.reproduction));
  }
  return program + (finding.repeat_command.empty() ? "" : "Again: " + finding.repeat_command + '\n') +
         (finding.debug_command.empty() ? "" : "Debug: " + finding.debug_command + '\n');
}

std::string finding_body(const OperatorFinding& finding) {
  const Fault& fault = finding.fault;
  std::string text;
  for (const std::string& line : fault.details) text += line + '\n';
  text += fault.message + '\n';
  if (fault.pattern) text += fault.pattern->explanation + '\n';
  return text + finding_commands(finding) + what_to_look_for(fault);
}

std::string coverage_text(const OperatorResult& result) {
  return message(result.counts.dropped, " dropped, ", result.summary.unjudged, " unjudged, largest size ",
                 result.counts.largest_size);
}

std::string result_summary(const OperatorResult& result) {
  if (result.summary.verdict == Verdict::skipped) return result.summary.notes.at(0);
  std::string text = counted(result.counts.cases, "case");
  if (result.counts.failed > 0) text += message(", ", result.counts.failed, " failed");
  if (result.summary.sensitivity) text += ", to " + number_text(*result.summary.sensitivity, 1);
  if (result.summary.verdict == Verdict::pass && result.summary.order > 0)
    text += result.summary.order == 2 ? ", second order" : ", first order";
  return text + "; " + coverage_text(result);
}

int64_t count_verdict(const std::vector<OperatorResult>& results, Verdict verdict) {
  return std::ranges::count_if(
      results, [&](const OperatorResult& result) { return result.summary.verdict == verdict && !result.is_known; });
}

std::string totals_text(const std::vector<OperatorResult>& results) {
  std::string text = message(count_verdict(results, Verdict::pass), " passed");
  for (const auto& [verdict, word] :
       {std::pair{Verdict::fail, "failed"}, {Verdict::undecided, "undecided"}, {Verdict::skipped, "skipped"}}) {
    if (const int64_t count = count_verdict(results, verdict); count > 0) text += message(", ", count, ' ', word);
  }
  int64_t known = 0;
  int64_t warnings = 0;
  int64_t gone = 0;
  for (const OperatorResult& result : results) {
    known += result.is_known ? 1 : 0;
    warnings += std::ranges::count(result.warnings, false, &OperatorFinding::is_known);
    gone += result.gone;
  }
  if (known > 0) text += message(", ", known, " known");
  if (warnings > 0) text += ", " + counted(warnings, "warning");
  if (gone > 0) text += ", " + counted(gone, "known finding") + " gone";
  return text;
}

std::string counted(int64_t count, std::string_view noun) { return message(count, ' ', noun, count == 1 ? "" : "s"); }

std::string indented(const std::string& text) {
  std::string result;
  std::istringstream lines(printable(text));
  for (std::string line; std::getline(lines, line);) result += "  " + line + '\n';
  return result;
}

}  // namespace backplane::gradcheck
