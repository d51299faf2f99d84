// What every report is written from. It is plain data, and needs no operator to be loaded.
#pragma once

#include "point/summary.hpp"
#include "probe/problem.hpp"

namespace backplane::gradcheck {

/// A fault, and the ways to reproduce it.
struct OperatorFinding {
  Fault fault;
  /// Of the failing call's inputs.
  std::optional<DType> dtype{};
  /// The failing call as a line of a case file; empty if it is not known.
  std::string saved_case{};
  std::string repeat_command{};
  std::string debug_command{};
  /// Whether the baseline has it.
  bool is_known = false;
  /// A program that shows the fault; empty if there is none.
  std::string reproduction{};
};

struct OperatorResult {
  std::string name;
  /// The file that the operator came from; none if there is no such operator.
  std::optional<std::string> library;
  Summary summary;
  CaseCounts counts;
  std::vector<OperatorFinding> findings;
  std::vector<OperatorFinding> warnings;
  /// Whether it fails, or is undecided, only as it did in the baseline.
  bool is_known = false;
  /// How many of the baseline's findings have gone. The notes name them.
  int64_t gone = 0;
  /// How long its check took. Only JUnit shows it, so that a seed always gives the same other reports.
  double seconds = 0;

  /// Adds the result of further cases of the same operator.
  void merge(const OperatorResult& more);
  /// Makes findings of the warnings that are not known, after the others.
  void fail_on_warnings();
};

/// The result of `cases` cases that all have this fault.
OperatorResult failed_result(OperatorFinding finding, int64_t cases = 1);

/// The largest dim of any input.
int64_t largest_size_in(const Problem& problem);

/// The message, the explanation of its pattern if it has one, and what to look for, each on a line.
std::string explained_message(const Fault& fault);

}  // namespace backplane::gradcheck
