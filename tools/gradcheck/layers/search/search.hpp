// Checks one operator on inputs that gradcheck chooses.
#pragma once

#include "point/check_point.hpp"
#include "search/schedule.hpp"

namespace backplane::gradcheck {

struct FailingCall {
  Fault fault;
  Call call;
};

struct SearchResult {
  Summary summary;
  CaseCounts counts;
  std::vector<FailingCall> failures;
};

/// Which draw of which scheduled case is being checked. That is enough to draw it again.
struct Progress {
  /// -1 until the first case begins.
  int64_t case_index = -1;
  int64_t attempt = 0;
  int64_t cases_checked = 0;
};

/// An error for which `aborts_check` holds is passed on by every member.
class Search {
 public:
  /// `hinted` may be empty. Inferring what it leaves out runs the operator.
  Search(Operator op, const std::vector<Domain>& hinted, uint64_t seed, Effort effort);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;

  /// Stops at the first fault. `on_fault` gets the result as soon as that is found, since shrinking and explaining it
  /// may crash the process.
  SearchResult run(Progress& progress, const std::function<void(const SearchResult&)>& on_fault);

  DrawnCase draw(const Progress& progress) const;
  /// Runs the checks that the schedule has for the case of `progress`.
  PointResult check(const DrawnCase& drawn, const Progress& progress, Statistics& statistics) const;

 private:
  /// Whether any case of one domain, or of one dtype, could be checked.
  struct Coverage {
    bool any_checked = false;
    std::optional<SkipReason> first_skip;

    void add(const std::optional<SkipReason>& skip_reason);
  };

  void infer_domains(const Domain& hint, DTypes dtypes);
  /// The case is absent if it could not be drawn.
  std::pair<std::optional<DrawnCase>, PointResult> draw_and_check(const Progress& progress,
                                                                  Statistics& statistics) const;
  /// Shrinks a failing case, and names the pattern of its fault.
  FailingCall explain(DrawnCase drawn, Fault fault, const Progress& progress) const;
  uint64_t check_seed(const Progress& progress) const;
  void require_every_input(Statistics& statistics) const;
  /// A hint or a declared dtype without any checked case leaves the verdict undecided.
  void require_coverage(const std::map<const Domain*, Coverage>& by_domain, const std::map<DType, Coverage>& by_dtype,
                        SearchResult& result) const;

  Operator op_;
  uint64_t seed_;
  std::vector<Domain> hinted_;
  std::vector<Domain> domains_;
  std::vector<Domain> guessed_;
  std::vector<ScheduledCase> cases_;
  std::vector<std::string> notes_;
  std::string skip_;
};

/// Why the operator has no gradient to check; empty if it has one.
std::string reason_to_skip(Operator op, const std::vector<Domain>& hinted);

/// Every check at a call's own inputs.
PointResult check_call(const Call& call, PointOptions options, bool against_float64, uint64_t seed,
                       Statistics& statistics);

}  // namespace backplane::gradcheck
