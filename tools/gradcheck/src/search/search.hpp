// Checking one operator on inputs of gradcheck's own choosing.
#pragma once

#include "method/examine.hpp"
#include "search/schedule.hpp"

namespace backplane::gradcheck {

struct OperatorReport {
  Result result;
  int64_t cases = 0;
  int64_t failed = 0;
  /// Drawn, but refused by the forward or not finite.
  int64_t dropped = 0;
  /// The call of each finding.
  std::vector<Call> failing_calls;
};

/// Which draw of which errand is being checked: enough to draw it again.
struct Progress {
  int64_t errand = -1;
  int64_t attempt = 0;
  int64_t cases = 0;
};

class Search {
 public:
  /// `hinted` may be empty. Working out what it leaves open runs the operator.
  Search(Operator op, const std::vector<Plan>& hinted, uint64_t seed, Effort effort);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;

  /// Stops at the first failure. `provisional` gets that as it was found, before it is shrunk and explained, in case
  /// that kills the process.
  OperatorReport run(Progress& progress, const std::function<void(const OperatorReport&)>& provisional);

  Sample draw(const Progress& progress) const;
  /// Checks a sample as the errand of `progress` does.
  Examination check(const Sample& sample, const Progress& progress, Tally& tally) const;

 private:
  /// Whether the errands of one plan or one dtype came to any case, and why the first call was dropped.
  struct Yield {
    bool any = false;
    std::string obstacle;
  };

  void require_every_input(Tally& tally) const;
  /// A hint or a declared dtype that yields nothing leaves a part of the domain unchecked.
  void require_every_part(const std::map<const Plan*, Yield>& plans, const std::map<DType, Yield>& dtypes,
                          OperatorReport& report) const;

  Operator op_;
  uint64_t seed_;
  std::vector<Plan> hinted_;
  std::vector<Plan> plans_;
  std::vector<Plan> guessed_;
  std::vector<Errand> errands_;
  std::vector<std::string> notes_;
  std::string skip_;
};

/// Why the operator has no gradient to check; empty if it has one.
std::string reason_to_skip(Operator op, const std::vector<Plan>& hinted);

/// Everything that can be checked at a call's own inputs.
Examination examine_call(const Call& call, Scope scope, bool against_float64, uint64_t seed, Tally& tally);

}  // namespace backplane::gradcheck
