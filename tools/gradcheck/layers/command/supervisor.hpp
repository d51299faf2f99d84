// Has each chosen operator checked in a process of its own. Only --in-process loads a plugin into this one.
#pragma once

#include "command/console.hpp"
#include "command/process.hpp"
#include "command/selection.hpp"

namespace backplane::gradcheck {

class Supervisor {
 public:
  /// Has a worker load the targets and validate the hints, and reads the cases and the baseline. Bad input is an Error.
  explicit Supervisor(CommandLine options);

  /// In order.
  std::vector<std::string> selected_names() const;
  /// What the user should know although it is no error.
  const std::vector<std::string>& notes() const { return notes_; }
  /// Names the selected operators' libraries that were found away from their manifests: a note for each folder.
  std::vector<std::string> library_notes() const;

  /// The result of each selected operator, in order.
  std::vector<OperatorResult> run(Console& console) const;

 private:
  /// Of all targets. Those of one Python module share a worker, and so do all the others.
  Listing list() const;
  Listing list(std::vector<std::string> targets, bool is_python) const;
  Job job(Task task, std::vector<std::string> targets, bool is_python) const;
  Job job(Task task, const ListedOperator& op) const;
  WorkerOutcome run_job(const Job& job, const MemoryFile& status_file, const WorkerListener& listener) const;
  OperatorResult check(std::size_t index, Console& console) const;
  OperatorResult search(const ListedOperator& op, const WorkerListener& listener) const;
  OperatorResult run_cases(const ListedOperator& op, const std::vector<ReferenceCase>& cases,
                           const WorkerListener& listener) const;
  OperatorResult unknown_operator(const SelectedOperator& op) const;
  /// Names a result, adds the commands to its findings, and applies --baseline and --strict.
  OperatorResult judged(OperatorResult result, const SelectedOperator& op) const;

  CommandLine options_;
  std::vector<std::string> targets_;
  /// Those that are not Python's.
  std::vector<std::string> plugin_targets_;
  Baseline baseline_;
  Listing listing_;
  std::vector<SelectedOperator> selected_;
  std::vector<std::string> notes_;
};

}  // namespace backplane::gradcheck
