#include "point/known_faults.hpp"

#include <algorithm>

#include "differences/confirm.hpp"
#include "point/statistics.hpp"

namespace backplane::gradcheck {
namespace {

bool has_any_pattern(const Fault& fault, std::initializer_list<PatternKind> kinds) {
  return fault.pattern && std::ranges::count(kinds, fault.pattern->kind) > 0;
}

bool is_confined(const Fault& fault) {
  using enum PatternKind;
  return is_isolated(fault) || has_any_pattern(fault, {region, region_sign, overflow, size, broadcast});
}

/// An error of a small constant factor stays small, so a gross one beside it has another cause. Any other small error
/// may well be gross where the slope passes through 0.
bool leaves_room_for_gross(const Fault& fault) { return fault.is_slight && fault.has_pattern(PatternKind::factor); }

bool is_wrong_formula(const Fault& fault, const std::string& subject) {
  return fault.kind == FaultKind::mismatch && !fault.is_warning && !is_isolated(fault) &&
         without_item(fault.subject) == without_item(subject);
}

/// A wrong backward inside a composite is applied again in its second derivative, and spoils that by the same factor.
bool repeats_in_second_order(const Fault& fault, const Fault& known) {
  constexpr double ratio_tolerance = 0.01;
  if (fault.order != 2 || known.order != 1 || fault.kind != FaultKind::mismatch ||
      !is_wrong_formula(known, known.subject))
    return false;
  // A factor holds for the whole Jacobian, where the one entry of a finding may be lost in rounding.
  const auto ratio_of = [](const Fault& each) {
    return each.pattern && each.pattern->factor ? *each.pattern->factor : each.entry->backward / each.entry->numeric;
  };
  return fault.is_slight ||
         (fault.entry && known.entry && std::abs(ratio_of(fault) / ratio_of(known) - 1) < ratio_tolerance);
}

bool follows_from(const Fault& fault, const Fault& known) {
  if (repeats_in_second_order(fault, known)) return true;
  if (without_item(known.subject) != without_item(fault.subject) || (known.is_warning && !fault.is_warning))
    return false;
  if (fault.order == 2) return true;
  if (known.is_warning) return known.kind == fault.kind;
  if (is_wrong_formula(known, fault.subject)) {
    if (fault.kind == FaultKind::not_finite) return known.has_pattern(PatternKind::overflow);
    if (fault.is_warning || (fault.kind == FaultKind::mismatch && !is_isolated(fault)))
      return fault.is_slight || fault.is_warning || !leaves_room_for_gross(known);
    return is_isolated(fault) && !is_confined(known) && (fault.is_slight || !leaves_room_for_gross(known));
  }
  if (is_isolated(known) && is_isolated(fault))
    return (known.kind == FaultKind::not_finite) == (fault.kind == FaultKind::not_finite);
  // On its way to NaN, a quotient of huge values is often 0.
  if (known.has_pattern(PatternKind::overflow) && fault.is_warning) return true;
  return known.kind == fault.kind && is_isolated(known) == is_isolated(fault);
}

}  // namespace

bool is_isolated(const Fault& fault) {
  return has_any_pattern(fault, {PatternKind::special_point, PatternKind::ties, PatternKind::range_end});
}

bool KnownFaults::covers(const Fault& fault) const {
  return std::ranges::any_of(faults_, [&](const Fault& known) { return follows_from(fault, known); });
}

bool KnownFaults::is_wrong_somewhere(const Segment& input) const {
  return std::ranges::any_of(faults_, [&](const Fault& known) {
    return is_wrong_formula(known, subject_of(input)) && !leaves_room_for_gross(known);
  });
}

bool KnownFaults::is_wrong_everywhere(const Segment& input) const {
  return std::ranges::any_of(faults_, [&](const Fault& known) {
    return is_wrong_formula(known, subject_of(input)) && !leaves_room_for_gross(known) && !is_confined(known);
  });
}

bool KnownFaults::has_wrong_formula(const Segment& input) const {
  return std::ranges::any_of(faults_, [&](const Fault& known) { return is_wrong_formula(known, subject_of(input)); });
}

bool KnownFaults::has_second_order() const {
  return std::ranges::any_of(faults_, [](const Fault& known) { return known.order == 2 && !known.is_warning; });
}

}  // namespace backplane::gradcheck
