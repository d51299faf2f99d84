// All that a run prints while it goes on.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "report/baseline.hpp"
#include "report/stopwatch.hpp"
#include "report/terminal.hpp"

namespace backplane::gradcheck {

/// The standard output gets each operator's result, in order, and so is the same for a seed however long anything
/// takes. What depends on time goes to the standard error, or to a status line if the output is a terminal.
/// Any thread may call it. Operators are numbered as in `operators`.
class Console {
 public:
  explicit Console(std::vector<std::string> operators);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  void begin(std::size_t op);
  /// Its findings so far, which are shown if the result keeps the user waiting.
  void update(std::size_t op, const OperatorResult& so_far);
  /// Call it often: it also shows whatever has become due.
  void show_progress(std::size_t op, double fraction_done);
  /// A line that the operator's plugin printed.
  void show_output(std::size_t op, const std::string& line);
  void end(std::size_t op, const OperatorResult& result);

  void finish(const std::vector<OperatorResult>& results, const std::vector<std::string>& notes, double seconds);

 private:
  /// One that has begun, and has not been printed yet.
  struct Pending {
    Stopwatch running;
    double fraction_done = 0;
    double next_progress_line = 0;
    std::vector<OperatorFinding> findings;
    /// The faults that were shown early, each with its explanation or with none.
    std::set<std::pair<FaultIdentity, std::string>> shown;
    std::optional<std::string> final_text;
  };

  void show_early_findings(std::size_t op, Pending& pending);
  void print_error(const std::string& text);
  void set_status_line(const std::string& text);
  std::string status_line() const;

  std::mutex mutex_;
  Stopwatch running_;
  std::vector<std::string> operators_;
  std::map<std::size_t, Pending> pending_;
  std::size_t printed_ = 0;
  bool on_terminal_;
  TerminalStyle style_;
  std::string status_line_;
};

}  // namespace backplane::gradcheck
