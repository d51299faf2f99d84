// Every check of one function at one point.
#pragma once

#include <map>

#include "point/summary.hpp"
#include "probe/probe.hpp"

namespace backplane::gradcheck {

/// Which checks run in addition to the comparison of first derivatives.
struct PointOptions {
  bool guards = true;
  bool process_wide_guards = true;
  bool second_order = true;
  /// A point with more output elements than this is skipped.
  std::size_t max_outputs = SIZE_MAX;
  /// For a float32 problem: the same one in float64, to compare it with.
  const Problem* in_float64 = nullptr;
};

/// What has been compared, over any number of points.
class Statistics {
 public:
  /// How many columns of one input's Jacobian had each outcome.
  struct Columns {
    int64_t resolved = 0;
    int64_t zero = 0;
    int64_t unresolved = 0;
    double sensitivity = infinity;

    bool is_decided() const { return resolved > 0 || zero > unresolved; }
  };

  /// The counts for an input. The items of a list, such as "x[0]" and "x[1]", count together.
  Columns& of(const std::string& input) { return inputs_[input.substr(0, input.find('['))]; }
  /// Sets the verdict and the figures, and adds notes.
  void conclude(Summary& result, bool has_failed) const;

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

struct PointResult {
  /// None if the point was checked.
  std::optional<SkipReason> skip_reason;
  std::optional<Fault> finding;
};

/// Stops at the first fault. An error for which `aborts_check` holds is passed on.
PointResult check_point(const Problem& problem, const PointOptions& options, uint64_t seed, Statistics& statistics);

/// The backward of `problem` as a function of its inputs and of the upstream gradients. Checking that checks second
/// derivatives.
Problem gradient_problem(const Problem& problem, uint64_t seed);

/// Whether both Jacobians are small enough to be compared whole.
bool is_small(const Probe& probe);

}  // namespace backplane::gradcheck
