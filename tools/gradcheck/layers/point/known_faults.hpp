// Decides when two faults are the same, so that each is confirmed, explained and reported once.
#pragma once

#include "probe/probe.hpp"

namespace backplane::gradcheck {

/// Whether a fault shows only at single points, such as a zero, a tie or the end of a range.
bool is_isolated(const Fault& fault);

class KnownFaults {
 public:
  /// Whether `fault` is one of these again, or follows from one.
  bool covers(const Fault& fault) const;
  void add(Fault fault) { faults_.push_back(std::move(fault)); }
  /// Replaces the latest with its explained form.
  void update_latest(Fault fault) { faults_.back() = std::move(fault); }

  /// Whether differences by this input can show nothing new, away from single points.
  bool is_wrong_somewhere(const Segment& input) const;
  /// The same, and the fault is not confined to some values or sizes.
  bool is_wrong_everywhere(const Segment& input) const;
  /// Whether it has any wrong formula, even a slight factor.
  bool has_wrong_formula(const Segment& input) const;
  bool has_second_order() const;

 private:
  std::vector<Fault> faults_;
};

}  // namespace backplane::gradcheck
