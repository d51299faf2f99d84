// Whether a search that found no fault has seen enough to pass the operator.
#pragma once

#include <set>

#include "probe/probe.hpp"
#include "search/schedule.hpp"

namespace backplane::gradcheck {

class Coverage {
 public:
  /// `drawn` is null if the case could not be drawn.
  void add_attempt(const CaseSpec& spec, const DrawnCase* drawn, const std::optional<SkipReason>& skip_reason);
  /// After all the attempts at one scheduled case.
  void add_case(const CaseSpec& spec, bool was_checked);

  /// Each reason why the verdict must be undecided, with the hint that would decide it.
  std::vector<std::string> gaps(Operator op, const std::vector<Domain>& domains, bool has_hints) const;

 private:
  struct Tally {
    int64_t scheduled = 0;
    int64_t checked = 0;
    std::optional<SkipReason> first_skip;
  };
  struct DomainTally : Tally {
    /// For each dim, the largest size at which a case was checked.
    std::map<std::string, int64_t> largest;
    /// The shapes and settings of ordinary cases. One in both sets was refused for its values.
    std::set<std::string> taken;
    std::set<std::string> refused;

    bool refuses_by_value() const;
  };

  static std::optional<std::string> gap_in(const Domain& domain, const DomainTally& tally);

  std::map<const Domain*, DomainTally> by_domain_;
  std::map<DType, Tally> by_dtype_;
  bool is_random_ = false;
};

}  // namespace backplane::gradcheck
