#include "report/baseline.hpp"

#include <algorithm>

#include "point/check_point.hpp"

namespace backplane::gradcheck {
namespace {

/// Which item of a list shows a fault first is chance, and an operator has only one second derivative.
FaultIdentity stable_part(FaultIdentity fault) {
  fault.subject = fault.order == 2 ? "second derivative" : without_item(fault.subject);
  return fault;
}

/// A known failure also covers its milder form, but a known warning covers no failure.
bool is_covered_by(const FaultIdentity& found, const FaultIdentity& known) {
  return found.kind == known.kind && found.subject == known.subject && found.order == known.order &&
         (found.is_warning || !known.is_warning);
}

}  // namespace

FaultIdentity FaultIdentity::of(const Fault& fault) {
  return stable_part({std::string(name_of(fault.kind)), fault.subject, fault.order, fault.is_warning});
}

void Baseline::add(const std::string& op, FaultIdentity fault) { faults_[op].insert(stable_part(std::move(fault))); }

void Baseline::compare(OperatorResult& result) const {
  const auto listed = faults_.find(result.name);
  const std::set<FaultIdentity> known = listed != faults_.end() ? listed->second : std::set<FaultIdentity>{};
  std::set<FaultIdentity> gone = known;
  for (std::vector<OperatorFinding>* findings : {&result.findings, &result.warnings}) {
    for (OperatorFinding& finding : *findings) {
      const FaultIdentity found = FaultIdentity::of(finding.fault);
      finding.is_known =
          std::ranges::any_of(known, [&](const FaultIdentity& each) { return is_covered_by(found, each); });
      // A warning that has become a failure has not gone.
      std::erase_if(gone, [&](const FaultIdentity& each) { return is_covered_by(each, found) || each == found; });
    }
  }
  const Verdict verdict = result.summary.verdict;
  result.is_known = (verdict == Verdict::fail && std::ranges::all_of(result.findings, &OperatorFinding::is_known)) ||
                    (verdict == Verdict::undecided && undecided_.contains(result.name));
  if (verdict == Verdict::skipped) return;
  const auto ends_search = [](const OperatorFinding& each) {
    return ends_checking(each.fault) || each.fault.kind == FaultKind::crash || each.fault.kind == FaultKind::hang;
  };
  const bool is_complete = verdict != Verdict::undecided && std::ranges::none_of(result.findings, ends_search);
  result.gone = is_complete ? std::ssize(gone) : 0;
  for (const FaultIdentity& fault : gone) {
    result.summary.notes.push_back(message("A known ", fault.is_warning ? "warning" : "finding",
                                           is_complete ? " has gone: " : " was not reached, or has gone: ", fault.kind,
                                           ", ", fault.subject, '.'));
  }
}

}  // namespace backplane::gradcheck
