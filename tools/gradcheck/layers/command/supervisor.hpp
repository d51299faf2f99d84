// Has each chosen operator checked in a process of its own. No plugin is ever loaded into this process.
#pragma once

#include <functional>

#include "command/selection.hpp"

namespace backplane::gradcheck {

class Supervisor {
 public:
  /// Has a worker load the targets and validate the hints, and reads the cases. Bad input is an Error.
  explicit Supervisor(CommandLine options);

  /// In order.
  std::vector<std::string> selected_names() const;
  /// What the user should know although it is no error.
  const std::vector<std::string>& notes() const { return notes_; }
  /// Names the selected operators' libraries that were found away from their manifests: a note for each folder.
  std::vector<std::string> library_notes() const;

  /// The result of each selected operator. `on_result` gets them in order, one at a time, as they become known.
  std::vector<OperatorResult> run(const std::function<void(const OperatorResult&)>& on_result) const;

 private:
  Job job(Task task, const std::string& qualified_name = "") const;
  OperatorResult check(const SelectedOperator& op) const;
  OperatorResult search(const ListedOperator& op) const;
  OperatorResult run_cases(const ListedOperator& op, const std::vector<ReferenceCase>& cases) const;
  OperatorResult unknown_operator(const SelectedOperator& op) const;

  CommandLine options_;
  std::vector<std::string> targets_;
  Listing listing_;
  std::vector<SelectedOperator> selected_;
  std::vector<std::string> notes_;
};

}  // namespace backplane::gradcheck
