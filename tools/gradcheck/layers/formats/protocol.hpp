// What the supervisor and a worker process tell each other. A worker reads one Job, and writes Answers, one a line.
#pragma once

#include <set>

#include "formats/case_file.hpp"
#include "report/result.hpp"

namespace backplane::gradcheck {

enum class Task {
  /// Validates all hints, and answers with a Listing.
  list,
  /// Answers with an OperatorResult whenever it finds something, and at the end. Each replaces the one before.
  search,
  /// Answers with an OperatorResult for each case.
  run_cases,
  /// Shows the call in which the previous worker crashed or hung, and answers as for a search.
  report_crash
};

struct Job {
  Task task = Task::list;
  std::vector<std::string> targets{};
  /// The qualified name, which finds the same operator whatever else is loaded.
  std::string op{};
  uint64_t seed = 1;
  Effort effort = Effort::normal;
  /// In forwards; 0 leaves it to the effort.
  int64_t budget = 0;
  /// In seconds, for each call.
  double timeout = 0;
  /// The process id of the supervisor.
  int supervisor = 0;

  /// Whether what the plugins print is passed on, and so must not wait in a buffer.
  bool shows_output = false;

  /// For run_cases.
  std::vector<ReferenceCase> cases{};

  /// For report_crash: what the supervisor saw, whether that was in a search, and whether to shrink the case.
  Fault crash{};
  bool crashed_in_search = false;
  bool shrink = false;

  /// These two say how to start the worker, and are not sent. An attached one has the terminal, and no timeout.
  bool is_python = false;
  bool is_attached = false;
};

struct ListedOperator {
  /// The bare name, unless that has yielded to another operator.
  std::string name;
  std::string qualified_name;
  std::string library;
  /// Then the qualified name is its target. Only the supervisor sets this.
  bool is_python = false;
};

struct Listing {
  /// Those of the targets.
  std::vector<ListedOperator> operators;
  /// Every name, bare or qualified, that finds a standard operator.
  std::set<std::string> standard_names;
  /// The libraries that were found away from their manifests.
  std::set<std::string> found_elsewhere;
  std::vector<std::string> notes;
};

/// A worker's last answer is one of these two.
struct Done {};
struct BadInput {
  std::string message;
};

using Answer = std::variant<Listing, OperatorResult, Done, BadInput>;

/// Each encoding is one line, without its end.
std::string encode_job(const Job& job);
Job decode_job(std::string_view line);
std::string encode_answer(const Answer& answer);
/// None for a line that a crash has cut short.
std::optional<Answer> decode_answer(std::string_view line);

}  // namespace backplane::gradcheck
