// The verdict on a function and how much was compared, apart from its faults.
#pragma once

#include <array>
#include <backplane/gradcheck.hpp>

namespace backplane::gradcheck {

/// In the order of Verdict.
inline constexpr std::array<std::string_view, 4> verdict_names{"pass", "fail", "undecided", "skipped"};

/// The members mean what those of the public Result do.
struct Summary {
  Verdict verdict = Verdict::undecided;
  std::vector<std::string> notes;
  std::optional<double> sensitivity;
  int order = 0;
  int64_t kinks = 0;
  int64_t unjudged = 0;
  /// Every call of the forward, for whatever purpose.
  int64_t evaluations = 0;

  /// Adds further cases of the same function. The graver verdict holds, and a note is not repeated.
  void merge(const Summary& more);
};

struct CaseCounts {
  /// Those that were checked, of which some failed.
  int64_t cases = 0;
  int64_t failed = 0;
  /// Drawn, but refused by the forward or not finite.
  int64_t dropped = 0;
  /// The largest dim of an input in any case that was checked.
  int64_t largest_size = 0;
};

/// The note for a check that was ended by an error for which `aborts_check` holds.
std::string note_on_abort(const std::exception& error);

}  // namespace backplane::gradcheck
