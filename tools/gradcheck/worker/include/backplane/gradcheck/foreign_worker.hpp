// The worker's side of the command gradcheck, for a process of another language that has functions to check. It is not
// installed, since both sides must be of one build. layers/formats/protocol.hpp says what each task must answer.
#pragma once

#include <backplane/gradcheck.hpp>
#include <memory>

namespace backplane::gradcheck {

class ForeignWorker {
 public:
  enum class Task { list, search, run_cases, report_crash };

  struct Assignment {
    Task task;
    /// As the user gave them to list, and otherwise the one function's `target`.
    std::vector<std::string> targets;
    uint64_t seed;
    Effort effort;
    int64_t budget;
    /// Each is a line of JSON.
    std::vector<std::string> cases;
    /// Takes a traceback in the form of Python's faulthandler, when the process dies or gets `traceback_signal`.
    int traceback_descriptor;
    int traceback_signal;
  };

  struct Function {
    std::string name;
    /// Finds this function and no other.
    std::string target;
    std::string file;
  };

  /// Only in a process that the supervisor has started.
  ForeignWorker();
  ForeignWorker(const ForeignWorker&) = delete;
  ForeignWorker& operator=(const ForeignWorker&) = delete;
  ~ForeignWorker();

  const Assignment& assignment() const;

  /// These two begin a stretch with a generous time limit. It lasts until the next, or until a check begins.
  void begin_loading();
  /// `phase` is such as "forward". Such calls may compile.
  void begin_first_calls(const std::string& phase);
  /// The lines that a crash shows in place of its call, if it comes before any check.
  void describe_example(const std::string& text);

  /// `on_update` gets the result so far whenever it has a new finding.
  Result search(Operator op, const Example& example, const Options& options,
                const std::function<void(const Result&)>& on_update);
  Result run_case(std::size_t index, Operator op, const Example& example, const Options& options);
  /// The crash or the hang of the previous worker, with its last call.
  Result previous_crash(Operator op);

  static void send_listing(const std::vector<Function>& functions, const std::vector<std::string>& notes);
  static void send(const Result& result);
  /// These two end the process. A refusal ends the whole run, as bad input.
  [[noreturn]] static void finish();
  [[noreturn]] static void refuse(const std::string& reason);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace backplane::gradcheck
