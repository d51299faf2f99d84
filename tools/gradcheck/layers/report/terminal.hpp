#pragma once

#include "report/result.hpp"

namespace backplane::gradcheck {

/// Prints each operator as it is done. On a terminal it uses colour, unless NO_COLOR is set, and shows progress.
class TerminalReport {
 public:
  explicit TerminalReport(std::vector<std::string> operators);
  TerminalReport(const TerminalReport&) = delete;
  TerminalReport& operator=(const TerminalReport&) = delete;
  ~TerminalReport();

  void add(const OperatorResult& result);
  void finish(const std::vector<OperatorResult>& results, const std::vector<std::string>& notes, double seconds);

 private:
  std::string coloured(std::string_view text, int colour) const;
  void show_progress() const;
  void clear_progress() const;

  std::vector<std::string> operators_;
  std::size_t done_ = 0;
  std::size_t name_width_ = 0;
  bool on_terminal_;
  bool uses_colour_;
};

}  // namespace backplane::gradcheck
