// The findings of an earlier run, which do not fail this one.
#pragma once

#include <map>
#include <set>

#include "report/result.hpp"

namespace backplane::gradcheck {

/// What stays the same of a fault from one run to the next. Its case, its numbers, its dtype and its pattern all depend
/// on which case met it first, and so on the seed.
struct FaultIdentity {
  std::string kind;
  std::string subject;
  int order = 1;
  bool is_warning = false;

  static FaultIdentity of(const Fault& fault);
  auto operator<=>(const FaultIdentity&) const = default;
};

class Baseline {
 public:
  void add(const std::string& op, FaultIdentity fault);
  void add_undecided(const std::string& op) { undecided_.insert(op); }

  /// Marks what is known, and adds a note for each known finding that has gone.
  void compare(OperatorResult& result) const;

 private:
  std::map<std::string, std::set<FaultIdentity>> faults_;
  std::set<std::string> undecided_;
};

}  // namespace backplane::gradcheck
