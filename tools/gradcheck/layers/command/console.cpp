#include "command/console.hpp"

#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "probe/text.hpp"
#include "report/text.hpp"

namespace backplane::gradcheck {
namespace {

/// An operator that is done sooner than this shows only its result.
constexpr double seconds_of_patience = 2;
/// A short run would only flicker.
constexpr double seconds_to_status_line = 0.5;
constexpr double seconds_to_first_progress_line = 5;
constexpr double seconds_between_progress_lines = 15;

std::string_view environment(const char* name) { return std::getenv(name) != nullptr ? std::getenv(name) : ""; }

/// Such as "40% done, about 12 s left".
std::string progress_text(double fraction_done, double seconds) {
  // The first cases are too few to tell the rate.
  constexpr double min_fraction = 0.01;
  if (!(fraction_done >= min_fraction) || fraction_done > 1) return message("running for ", std::lround(seconds), " s");
  const double left = std::max(seconds * (1 - fraction_done) / fraction_done, 1.0);
  return message(static_cast<int>(100 * fraction_done), "% done, about ",
                 left < 120 ? message(std::lround(left), " s") : message(std::lround(left / 60), " min"), " left");
}

}  // namespace

Console::Console(std::vector<std::string> operators)
    : operators_(std::move(operators)), on_terminal_(isatty(STDOUT_FILENO) != 0 && environment("TERM") != "dumb") {
  style_.uses_colour = on_terminal_ && environment("NO_COLOR").empty();
  for (std::string& name : operators_) {
    style_.name_width = std::max(style_.name_width, name.size());
    name = printable(name);
  }
}

Console::~Console() { set_status_line(""); }

void Console::begin(std::size_t op) {
  const std::scoped_lock lock(mutex_);
  pending_[op].next_progress_line = seconds_to_first_progress_line;
  set_status_line(status_line());
}

void Console::update(std::size_t op, const OperatorResult& so_far) {
  const std::scoped_lock lock(mutex_);
  pending_.at(op).findings = so_far.findings;
}

void Console::show_progress(std::size_t op, double fraction_done) {
  const std::scoped_lock lock(mutex_);
  Pending& current = pending_.at(op);
  current.fraction_done = fraction_done;
  // One that is done may be waiting behind this one.
  for (auto& [index, pending] : pending_) show_early_findings(index, pending);
  if (const double seconds = current.running.seconds(); !on_terminal_ && seconds >= current.next_progress_line) {
    current.next_progress_line = seconds + seconds_between_progress_lines;
    print_error(message("gradcheck: ", operators_[op], ": ", progress_text(fraction_done, seconds), '\n'));
  }
  set_status_line(status_line());
}

void Console::show_early_findings(std::size_t op, Pending& pending) {
  if (pending.running.seconds() < seconds_of_patience) return;
  for (const OperatorFinding& finding : std::exchange(pending.findings, {})) {
    const Fault& fault = finding.fault;
    const FaultIdentity identity = FaultIdentity::of(fault);
    std::string text = pending.shown.emplace(identity, "").second ? fault.message + '\n' : "";
    if (fault.pattern && pending.shown.emplace(identity, fault.pattern->explanation).second)
      text += fault.pattern->explanation;
    if (!text.empty() && !finding.is_known)
      print_error(message("gradcheck: ", operators_[op], " will FAIL  ", printable(finding_title(finding)), '\n',
                          indented(text)));
  }
}

void Console::show_output(std::size_t op, const std::string& line) {
  const std::scoped_lock lock(mutex_);
  print_error(operators_[op] + ": " + printable(line) + '\n');
}

void Console::end(std::size_t op, const OperatorResult& result) {
  const std::scoped_lock lock(mutex_);
  pending_.at(op).findings = result.findings;
  pending_.at(op).final_text = terminal_text(result, style_);
  for (; pending_.contains(printed_) && pending_.at(printed_).final_text; pending_.erase(printed_++)) {
    set_status_line("");
    std::cout << *pending_.at(printed_).final_text << std::flush;
  }
  set_status_line(status_line());
}

void Console::finish(const std::vector<OperatorResult>& results, const std::vector<std::string>& notes,
                     double seconds) {
  std::cout << '\n';
  for (const std::string& note : notes) std::cout << terminal_note(note, style_);
  std::cout << message(totals_text(results), " in ", number_text(std::round(seconds * 10) / 10), " s\n") << std::flush;
}

void Console::print_error(const std::string& text) {
  set_status_line("");
  std::cerr << text;
}

std::string Console::status_line() const {
  if (!on_terminal_ || !pending_.contains(printed_) || running_.seconds() < seconds_to_status_line) return "";
  const Pending& first = pending_.at(printed_);
  const double seconds = first.running.seconds();
  return message('[', printed_, '/', operators_.size(), "] ", operators_[printed_],
                 seconds < 1 ? "" : ": " + progress_text(first.fraction_done, seconds));
}

// It is cleared with spaces, so that NO_COLOR leaves no escape sequence at all.
void Console::set_status_line(const std::string& text) {
  if (text == status_line_) return;
  if (!status_line_.empty()) std::cout << '\r' << std::string(status_line_.size(), ' ') << '\r';
  std::cout << (status_line_ = text) << std::flush;
}

}  // namespace backplane::gradcheck
