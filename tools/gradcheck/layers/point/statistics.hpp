#pragma once

#include <map>

#include "differences/entry.hpp"
#include "point/summary.hpp"

namespace backplane::gradcheck {

/// The items of a list, such as "x[0]" and "x[1]", count as one input.
inline std::string without_item(const std::string& name) { return name.substr(0, name.find('[')); }

/// A search may meet a jump or heavy noise at some of its points. A single point has no others to make up for that.
enum class Points : bool { one, many };

/// What has been compared, over any number of points.
class Statistics {
 public:
  /// How many columns of one input's Jacobian had each outcome.
  struct Columns {
    int64_t resolved = 0;
    int64_t zero = 0;
    int64_t unresolved = 0;
    double sensitivity = infinity;
    /// Such as "x[2]".
    std::string first_unresolved;
  };

  Columns& of(const std::string& input) { return inputs_[without_item(input)]; }
  void count(const Probe& probe, const Jacobians& jacobians);
  /// Sets the verdict and the figures but for `evaluations`, and adds notes.
  void conclude(Summary& result, bool has_failed, Points points) const;

  int order = 0;
  int64_t kinks = 0;
  int64_t unjudged = 0;
  /// Why second derivatives cannot be checked, once that is known.
  std::string first_order_reason;
  /// An output that is float32 although every input is float64.
  std::string narrowed_output;

 private:
  std::map<std::string, Columns> inputs_;
};

/// What a report says of the conventions that were accepted.
std::vector<std::string> notes_on(const Conventions& conventions);

}  // namespace backplane::gradcheck
