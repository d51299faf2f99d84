#include "report/terminal.hpp"

#include <algorithm>

#include "report/text.hpp"

namespace backplane::gradcheck {
namespace {

enum class Colour { faint = 2, red = 31, green = 32, yellow = 33 };

/// Reference cases may fail by the hundred. A search reports each of its faults once.
constexpr int max_alike_shown = 5;

std::string coloured(std::string_view text, Colour colour, const TerminalStyle& style) {
  return style.uses_colour ? message("\033[", static_cast<int>(colour), 'm', text, "\033[0m") : std::string(text);
}

std::string findings_text(const std::string& name, const std::vector<OperatorFinding>& findings, std::string_view label,
                          Colour colour, const TerminalStyle& style) {
  std::string text;
  int64_t hidden = 0;
  for (auto finding = findings.begin(); finding != findings.end(); ++finding) {
    const auto is_alike = [&](const OperatorFinding& other) {
      return other.fault.kind == finding->fault.kind && other.fault.subject == finding->fault.subject;
    };
    const std::string title = "  " + name + "  " + printable(finding_title(*finding));
    if (std::count_if(findings.begin(), finding, is_alike) >= max_alike_shown) {
      ++hidden;
    } else if (finding->is_known) {
      text += coloured("known", Colour::yellow, style) + message(title, " (", name_of(finding->fault.kind), ")\n");
    } else {
      text += coloured(label, colour, style) + title + '\n' + indented(finding_body(*finding));
    }
  }
  return hidden > 0 ? message(text, "  and ", hidden, " more cases of ", name, '\n') : text;
}

}  // namespace

std::string terminal_text(const OperatorResult& result, const TerminalStyle& style) {
  const std::string name = printable(result.name);
  const Verdict verdict = result.summary.verdict;
  const std::string summary = printable(result_summary(result));
  const std::string line =
      "  " + name + std::string(style.name_width + 2 - std::min(name.size(), style.name_width), ' ') + summary;
  if (verdict == Verdict::skipped) return coloured("skip" + line, Colour::faint, style) + '\n';

  std::string notes;
  for (const std::string& note : result.summary.notes) notes += note + '\n';
  const std::string warnings = findings_text(name, result.warnings, "warning", Colour::yellow, style);
  if (verdict == Verdict::pass) {
    std::ranges::replace(notes, '\n', ' ');
    if (!notes.empty()) notes = coloured(". " + printable(notes.substr(0, notes.size() - 1)), Colour::faint, style);
    return coloured("pass", Colour::green, style) + line + notes + '\n' + warnings;
  }
  const std::string ending = indented(notes + summary + '.');
  if (verdict == Verdict::fail)
    return findings_text(name, result.findings, "FAIL", Colour::red, style) + warnings + ending;
  return coloured(result.is_known ? "known" : "UNDECIDED", Colour::yellow, style) + "  " + name +
         (result.is_known ? "  undecided\n" : "\n") + ending + warnings;
}

std::string terminal_note(const std::string& note, const TerminalStyle& style) {
  return coloured("note", Colour::yellow, style) + "  " + printable(note) + '\n';
}

}  // namespace backplane::gradcheck
