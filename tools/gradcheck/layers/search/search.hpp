// Checks one operator on inputs that gradcheck chooses.
#pragma once

#include "point/check_point.hpp"
#include "search/coverage.hpp"

namespace backplane::gradcheck {

struct FailingCall {
  Fault fault;
  Call call;
};

struct SearchResult {
  Summary summary;
  CaseCounts counts;
  /// Each distinct fault, first-order and gravest first.
  std::vector<FailingCall> failures;
  std::vector<FailingCall> warnings;
};

struct SearchOptions {
  uint64_t seed = 1;
  Effort effort = Effort::normal;
  /// No case is begun after this many forwards. With 0, the effort decides.
  int64_t budget = 0;
  /// For a domain that is inferred without any hint.
  FunctionTraits traits{};
};

/// Which draw of which scheduled case is being checked. That is enough to draw it again.
struct Progress {
  /// -1 until the first case begins.
  int64_t case_index = -1;
  int64_t attempt = 0;
  CaseCounts counts;
  /// How much of the search is done, from 0 to 1, by its cases or by its budget.
  double fraction_done = 0;
};

/// An error for which `aborts_check` holds is passed on by every member.
class Search {
 public:
  /// `hinted` may be empty. Inferring what it leaves out runs the operator, which need not be registered.
  Search(Operator op, const std::vector<Domain>& hinted, const SearchOptions& options);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;

  /// `on_update` gets the result so far as soon as a fault is confirmed, since shrinking it takes time and may crash
  /// the process, and again once that fault is explained.
  SearchResult run(Progress& progress, const std::function<void(const SearchResult&)>& on_update);

  DrawnCase draw(const Progress& progress) const;
  /// Runs the checks that the schedule has for the case of `progress`.
  PointResult check(const DrawnCase& drawn, const Progress& progress, Statistics& statistics) const;

 private:
  void add_notes(const std::vector<std::string>& notes);
  void note_unchecked_complex(DTypes dtypes);
  void infer_domains(const Domain& hint, DTypes dtypes);
  PointOptions options_for(const Progress& progress) const;
  uint64_t check_seed(const Progress& progress) const;
  /// Draws the case of `progress` until the forward takes it. Returns whether the search can go on.
  bool run_case(Progress& progress, const std::function<void(const SearchResult&)>& on_update);
  void add_fault(Fault fault, const DrawnCase& drawn, const Progress& progress,
                 const std::function<void(const SearchResult&)>& on_update);
  /// Shrinks a failing case, and names the pattern of its fault.
  FailingCall explain(DrawnCase drawn, Fault fault, const Progress& progress, const KnownFaults& earlier) const;
  /// The result as it stands.
  SearchResult conclude() const;

  ForwardCount forwards_;
  Operator op_;
  SearchOptions options_;
  std::vector<Domain> hinted_;
  std::vector<Domain> domains_;
  std::vector<Domain> guessed_;
  std::vector<ScheduledCase> cases_;
  std::string skip_;
  /// No valid input was found for one of the hints.
  bool lacks_domain_ = false;

  /// Its summary has only notes.
  SearchResult found_;
  KnownFaults known_;
  Statistics statistics_;
  Coverage coverage_;
};

/// Why the operator has no gradient to check; empty if it has one.
std::string reason_to_skip(Operator op, const std::vector<Domain>& hinted);

/// Every check at a call's own inputs.
PointResult check_call(const Call& call, PointOptions options, bool against_float64, uint64_t seed,
                       Statistics& statistics);

}  // namespace backplane::gradcheck
