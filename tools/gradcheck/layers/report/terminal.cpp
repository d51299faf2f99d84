#include "report/terminal.hpp"

#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <sstream>

#include "probe/text.hpp"
#include "report/text.hpp"

namespace backplane::gradcheck {
namespace {

constexpr int red = 31;
constexpr int green = 32;
constexpr int yellow = 33;
constexpr int faint = 2;
constexpr std::size_t max_findings_shown = 5;

std::string_view environment(const char* name) { return std::getenv(name) != nullptr ? std::getenv(name) : ""; }

std::string indented(const std::string& text) {
  std::string result;
  std::istringstream lines(printable(text));
  for (std::string line; std::getline(lines, line);) result += "  " + line + '\n';
  return result;
}

}  // namespace

TerminalReport::TerminalReport(std::vector<std::string> operators)
    : operators_(std::move(operators)),
      on_terminal_(isatty(STDOUT_FILENO) != 0 && environment("TERM") != "dumb"),
      uses_colour_(on_terminal_ && environment("NO_COLOR").empty()) {
  for (const std::string& name : operators_) name_width_ = std::max(name_width_, name.size());
  show_progress();
}

TerminalReport::~TerminalReport() { clear_progress(); }

std::string TerminalReport::coloured(std::string_view text, int colour) const {
  return uses_colour_ ? message("\033[", colour, 'm', text, "\033[0m") : std::string(text);
}

void TerminalReport::show_progress() const {
  if (on_terminal_ && done_ < operators_.size())
    std::cout << message('[', done_, '/', operators_.size(), "] ", printable(operators_[done_]));
  std::cout.flush();
}

// With spaces, so that NO_COLOR leaves no escape sequence at all.
void TerminalReport::clear_progress() const {
  if (on_terminal_ && done_ < operators_.size())
    std::cout << '\r' << std::string(name_width_ + 16, ' ') << '\r' << std::flush;
}

void TerminalReport::add(const OperatorResult& result) {
  clear_progress();
  const std::string name = printable(operators_[done_++]);
  const Verdict verdict = result.summary.verdict;
  const std::vector<OperatorFinding>& findings = result.findings;
  for (std::size_t i = 0; i < std::min(findings.size(), max_findings_shown); ++i) {
    std::cout << coloured("FAIL", red) << "  " << name << "  " << printable(finding_title(findings[i])) << '\n'
              << indented(finding_body(findings[i]));
  }
  if (findings.size() > max_findings_shown)
    std::cout << "  and " << findings.size() - max_findings_shown << " more cases of " << name << '\n';

  std::string notes;
  for (const std::string& note : result.summary.notes) notes += note + '\n';
  const std::string line = "  " + name + std::string(name_width_ + 2 - std::min(name.size(), name_width_), ' ') +
                           printable(result_summary(result));
  if (verdict == Verdict::pass) {
    std::ranges::replace(notes, '\n', ' ');
    std::cout << coloured("pass", green) << line
              << (notes.empty() ? "" : coloured(". " + printable(notes.substr(0, notes.size() - 1)), faint)) << '\n';
  } else if (verdict == Verdict::skipped) {
    std::cout << coloured("skip" + line, faint) << '\n';
  } else {
    if (verdict == Verdict::undecided) std::cout << coloured("UNDECIDED", yellow) << "  " << name << '\n';
    std::cout << indented(notes);
  }
  show_progress();
}

void TerminalReport::finish(const std::vector<OperatorResult>& results, const std::vector<std::string>& notes,
                            double seconds) {
  std::cout << '\n';
  for (const std::string& note : notes) std::cout << coloured("note", yellow) << "  " << printable(note) << '\n';
  std::cout << message(totals_text(results), " in ", number_text(std::round(seconds * 10) / 10), " s\n") << std::flush;
}

}  // namespace backplane::gradcheck
