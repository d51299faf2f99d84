// Chooses the operators and has each checked in a process of its own. No plugin is ever loaded into this process.
#pragma once

#include <functional>
#include <set>

#include "cases/json.hpp"
#include "run/options.hpp"

namespace backplane::gradcheck {

class Supervisor {
 public:
  /// Has the targets loaded and the hints and cases read. Bad input is an Error.
  explicit Supervisor(CommandLine options);

  /// In order of name.
  const std::vector<std::string>& selected() const { return selected_; }
  /// What the user should know although it is no error.
  const std::vector<std::string>& notes() const { return notes_; }
  /// Names the selected operators' libraries that were found away from their manifests: a note for each folder.
  std::vector<std::string> library_notes() const;

  /// The record of each selected operator. `on_record` gets them in order, one at a time, as they become known.
  std::vector<Json> run(const std::function<void(const Json& record)>& on_record) const;

 private:
  void select(const std::set<std::string>& candidates);
  Json job(const char* task, const std::string& op) const;
  Json search(const std::string& op) const;
  Json run_cases(const std::string& op) const;

  CommandLine options_;
  std::vector<std::string> targets_;
  std::set<std::string> offered_;
  std::set<std::string> standard_;
  /// By the operator.
  std::map<std::string, std::string> libraries_;
  std::set<std::string> found_elsewhere_;
  std::map<std::string, std::vector<Json>> cases_;
  std::vector<std::string> selected_;
  std::vector<std::string> notes_;
};

}  // namespace backplane::gradcheck
