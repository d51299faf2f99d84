// The whole method, at one point.
#pragma once

#include <map>

#include "method/probe.hpp"

namespace backplane::gradcheck {

/// Which checks run beside the comparison of first derivatives.
struct Scope {
  bool guards = true;
  bool process_wide_guards = true;
  bool second_order = true;
  /// A point with more output elements is left out.
  std::size_t most_outputs = SIZE_MAX;
  /// The same float32 problem in float64, to hold it against.
  const Problem* in_float64 = nullptr;
};

/// What has been compared, over any number of points.
class Tally {
 public:
  /// Counts of the columns of one input's Jacobian.
  struct Columns {
    int64_t resolved = 0;
    int64_t zero = 0;
    int64_t unresolved = 0;
    double sensitivity = infinity;

    bool is_decided() const { return resolved > 0 || zero > unresolved; }
  };

  /// By the name of the parameter: the items of a list count together.
  Columns& of(const std::string& input) { return inputs_[input.substr(0, input.find('['))]; }
  /// Sets the verdict, unless it is a failure already, and the figures.
  void conclude(Result& result) const;

  int order = 0;
  int64_t kinks = 0;
  int64_t unjudged = 0;
  int64_t evaluations = 0;
  /// Why second derivatives cannot be checked, once that is known.
  std::string first_order_reason;
  /// An output that is float32 although every input is float64.
  std::string narrowed_output;

 private:
  std::map<std::string, Columns> inputs_;
};

/// The pattern of a finding that holds at one point only.
inline constexpr auto special_point_pattern = "special_point";

struct Examination {
  /// Why the point could not be checked; empty if it was.
  std::string obstacle;
  std::optional<Finding> finding;
};

Examination examine(const Problem& problem, const Scope& scope, uint64_t seed, Tally& tally);

/// The problem whose outputs are the gradients of `problem`, and whose further inputs are its upstream gradients.
Problem gradient_problem(const Problem& problem, uint64_t seed);

/// Whether both Jacobians are small enough to be compared whole.
bool is_small(const Probe& probe);

}  // namespace backplane::gradcheck
