#include "point/summary.hpp"

#include <algorithm>

#include "probe/fault.hpp"

namespace backplane::gradcheck {

std::string_view to_string(Verdict verdict) { return verdict_names.at(static_cast<std::size_t>(verdict)); }

void Summary::merge(const Summary& more) {
  static constexpr std::array by_severity{Verdict::skipped, Verdict::pass, Verdict::undecided, Verdict::fail};
  verdict = *std::max(std::ranges::find(by_severity, verdict), std::ranges::find(by_severity, more.verdict));
  for (const std::string& note : more.notes) {
    if (std::ranges::count(notes, note) == 0) notes.push_back(note);
  }
  if (more.sensitivity) sensitivity = std::min(sensitivity.value_or(*more.sensitivity), *more.sensitivity);
  order = std::max(order, more.order);
  kinks += more.kinks;
  unjudged += more.unjudged;
  evaluations += more.evaluations;
}

std::string note_on_abort(const std::exception& error) {
  return message("The check ", kind_of(error) == ErrorKind::interrupted ? "was interrupted" : "ran out of memory",
                 " before it was complete (", error.what(), ").");
}

}  // namespace backplane::gradcheck
