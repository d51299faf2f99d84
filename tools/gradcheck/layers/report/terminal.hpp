// The report for a terminal, as text.
#pragma once

#include "report/result.hpp"

namespace backplane::gradcheck {

struct TerminalStyle {
  /// That of the longest name, to which the others are padded.
  std::size_t name_width = 0;
  bool uses_colour = false;
};

/// The whole lines for one operator.
std::string terminal_text(const OperatorResult& result, const TerminalStyle& style);
/// A line that is about the whole run.
std::string terminal_note(const std::string& note, const TerminalStyle& style);

}  // namespace backplane::gradcheck
