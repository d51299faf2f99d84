// Every check of one function at one point.
#pragma once

#include "point/derivatives.hpp"

namespace backplane::gradcheck {

/// Which checks run in addition to the comparison of first derivatives.
struct PointOptions {
  /// Those of the problem's GuardSet that need calls of their own.
  bool guards = true;
  bool second_order = true;
  /// A point with more output elements than this is skipped.
  std::size_t max_outputs = SIZE_MAX;
  /// For a float32 problem: the same one in float64, to compare it with.
  const Problem* in_float64 = nullptr;
  /// Faults that need not be found again. It may be null.
  const KnownFaults* known = nullptr;
  /// An earlier point has shown that the forward is not random.
  bool is_known_repeatable = false;
  DerivativeOptions derivatives{};
};

struct PointResult {
  /// None if the point was checked.
  std::optional<SkipReason> skip_reason;
  /// The distinct ones, gravest first, and then the warnings. Even a point that was skipped may have some.
  std::vector<Fault> faults;

  bool has_failed() const { return !faults.empty() && !faults.front().is_warning; }
};

/// An error for which `aborts_check` holds is passed on.
PointResult check_point(const Problem& problem, const PointOptions& options, uint64_t seed, Statistics& statistics);

/// Whether no other check can be trusted once this fault is there: memory is damaged, or there is no Jacobian.
bool ends_checking(const Fault& fault);

/// The backward of `problem` as a function of its inputs and of the upstream gradients. Checking that checks second
/// derivatives.
Problem gradient_problem(const Problem& problem, uint64_t seed);

}  // namespace backplane::gradcheck
