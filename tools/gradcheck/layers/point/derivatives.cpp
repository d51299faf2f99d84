#include "point/derivatives.hpp"

#include <algorithm>
#include <set>

#include "differences/confirm.hpp"
#include "differences/locate.hpp"
#include "differences/severity.hpp"
#include "differences/special_point.hpp"

namespace backplane::gradcheck {
namespace {

/// A whole Jacobian costs a backward for each row and a ladder for each column.
constexpr std::size_t max_size_for_whole_jacobian = 64;
/// Confirming an entry costs several ladders, and a real fault is among the worst few.
constexpr int max_suspects_confirmed = 4;
/// Entries that are off by more tolerances than this are equally sure, and are ranked by their absolute error.
constexpr double certain_disagreement = 1e3;

class DerivativeCheck {
 public:
  DerivativeCheck(Probe& probe, const DerivativeOptions& options, KnownFaults known, Generator& random,
                  Statistics& statistics)
      : probe_(probe), options_(options), known_(std::move(known)), random_(random), statistics_(statistics) {}

  DerivativeResult run() && {
    const bool is_special = is_small(probe_) && has_exact_coordinates();
    std::vector<std::size_t> coordinates;
    for (const Segment& input : probe_.inputs()) {
      if (input.count == 0 || !is_chosen(input)) continue;
      if (is_known_to_be_wrong(input, is_special)) {
        check_only_finite(input);
      } else if (is_small(probe_)) {
        std::ranges::copy(indices(input.offset, input.end()), std::back_inserter(coordinates));
      } else {
        check_by_screening(input);
      }
    }
    if (!coordinates.empty()) check_entries(indices(0, probe_.value().size()), std::move(coordinates));
    return std::move(result_);
  }

 private:
  bool is_chosen(const Segment& input) const { return options_.only_input.value_or(input.position) == input.position; }
  bool has_exact_coordinates() const { return std::ranges::count(exact_coordinates(probe_.point()), true) > 0; }

  /// Whether a comparison could only find a known fault again. In a large case, bisection would follow even a slight
  /// one, at the cost of a ladder for each halving.
  bool is_known_to_be_wrong(const Segment& input, bool is_special) const {
    if (!is_small(probe_)) return known_.has_wrong_formula(input);
    return is_special ? known_.is_wrong_everywhere(input) : known_.is_wrong_somewhere(input);
  }

  void check_only_finite(const Segment& input) {
    // The function may have a kink here.
    result_.is_smooth = result_.is_smooth && !has_exact_coordinates();
    Fault not_finite = make_fault(FaultKind::not_finite, subject_of(input));
    if (known_.covers(not_finite)) return;
    if (const auto found = find_not_finite(probe_, input, random_)) check_entries({found->output}, {found->coordinate});
  }

  void check_by_screening(const Segment& input) {
    const Screening screening = screen_input(probe_, input, random_);
    statistics_.unjudged += screening.unjudged_outputs;
    if (screening.unjudged_outputs == std::ssize(probe_.value())) {
      Statistics::Columns& counts = statistics_.of(input.name);
      if (counts.unresolved++ == 0) counts.first_unresolved = input.name;
    }
    for (const Position& position : screening.positions) check_entries({position.output}, {position.coordinate});
  }

  void check_entries(std::vector<std::size_t> outputs, std::vector<std::size_t> coordinates) {
    Jacobians jacobians = compare_jacobians(probe_, std::move(outputs), std::move(coordinates), Depth::provisional);
    const auto any = [&](Outcome outcome) {
      return std::ranges::count(jacobians.entries, outcome, &Comparison::outcome) > 0;
    };
    // A large random float32 input has some equal values by chance, so it counts as special only if an entry is
    // suspect.
    const bool is_special = (is_small(probe_) || any(Outcome::suspect)) && has_exact_coordinates();
    for (const Segment& input : probe_.inputs()) confirm_suspects(jacobians, input, is_special);
    statistics_.count(probe_, jacobians);
    const auto is_wrong_around = [&](const Segment& input) { return wrong_around_.contains(input.position); };
    const bool is_settled = std::ranges::all_of(
        probe_.inputs(), [&](const Segment& input) { return !is_chosen(input) || is_wrong_around(input); });
    if ((is_special || any(Outcome::kink)) && !is_settled) check_at_special_point(jacobians, is_wrong_around);
    result_.is_smooth =
        result_.is_smooth && !any(Outcome::kink) && !any(Outcome::unjudged) && !(is_special && is_settled);
  }

  void check_at_special_point(const Jacobians& jacobians, const std::function<bool(const Segment&)>& is_wrong_around) {
    try {
      const int64_t kinks = check_special_point(probe_, jacobians, options_.check_kinks, is_wrong_around, random_);
      statistics_.kinks += kinks;
      result_.is_smooth = result_.is_smooth && kinks == 0;
    } catch (Fault& fault) {
      if (!fault.entry) throw;
      fault.pattern =
          Pattern{PatternKind::special_point, "Only this exact point is affected: close by, the gradient is right."};
      result_.is_smooth = false;
      if (!options_.is_extreme) keep(std::move(fault));
    }
  }

  void keep(Fault fault) {
    if (known_.covers(fault)) return;
    known_.add(fault);
    result_.faults.push_back(std::move(fault));
  }

  Fault fault_at(const Jacobians& jacobians, std::size_t k) const {
    const std::size_t width = jacobians.coordinates.size();
    return mismatch_at(probe_, FaultKind::mismatch, jacobians.outputs[k / width], jacobians.coordinates[k % width],
                       jacobians.entries[k]);
  }

  /// The suspect by this input that is most worth confirming, and is not among `tried`.
  std::optional<std::size_t> next_suspect(const Jacobians& jacobians, const Segment& input,
                                          const std::set<std::size_t>& tried, bool is_special) const {
    // A NaN spreads to entries that should be 0, so among NaNs the largest slope is the likeliest source.
    const auto rank = [&](std::size_t k) {
      const Comparison& entry = jacobians.entries[k];
      if (!std::isfinite(entry.backward))
        return std::tuple{true, !entry.is_provisional, infinity, std::abs(entry.estimate.value)};
      const double error = std::abs(entry.discrepancy());
      return std::tuple{false, !entry.is_provisional, std::min(error / entry.tolerance, certain_disagreement), error};
    };
    std::optional<std::size_t> best;
    for (std::size_t k = 0; k < jacobians.entries.size(); ++k) {
      const Comparison& entry = jacobians.entries[k];
      if (entry.outcome != Outcome::suspect || !input.holds(jacobians.coordinates[k % jacobians.coordinates.size()]) ||
          tried.contains(k) || (best && rank(k) <= rank(*best)))
        continue;
      // At a special point, a known fault must still be told apart from one at that point alone.
      Fault likely =
          make_fault(std::isfinite(entry.backward) ? FaultKind::mismatch : FaultKind::not_finite, subject_of(input));
      likely.is_slight = !entry.is_gross();
      if ((is_special && !wrong_around_.contains(input.position)) || !known_.covers(likely)) best = k;
    }
    return best;
  }

  void confirm_suspects(Jacobians& jacobians, const Segment& input, bool is_special) {
    std::set<std::size_t> tried;
    while (std::ssize(tried) < max_suspects_confirmed) {
      const std::optional<std::size_t> k = next_suspect(jacobians, input, tried, is_special);
      if (!k) return;
      if (jacobians.entries[*k].is_provisional && !options_.trusts_suspects) {
        compare_column(probe_, jacobians, *k % jacobians.coordinates.size(), Depth::full);
      } else {
        tried.insert(*k);
        confirm(jacobians, *k, input, is_special);
      }
    }
  }

  void confirm(const Jacobians& jacobians, std::size_t k, const Segment& input, bool is_special) {
    const std::size_t row = k / jacobians.coordinates.size();
    const std::size_t output = jacobians.outputs[row];
    const std::size_t coordinate = jacobians.coordinates[k % jacobians.coordinates.size()];
    const Comparison& entry = jacobians.entries[k];
    if (lacks_room(entry, coordinate)) return;
    Fault fault = fault_at(jacobians, k);
    if (const auto reason = reason_if_negligible(probe_, jacobians.rows[row], output, coordinate, entry)) {
      make_warning(fault, PatternKind::negligible, *reason);
    } else if (!std::isfinite(entry.backward) && has_huge_outputs()) {
      make_warning(fault, PatternKind::overflow, "The outputs are so large here that a product of two overflows.");
    } else if (options_.is_extreme && !is_plain_at_own_scale(entry, coordinate)) {
      if (entry.estimate.value == 0 || !entry.estimate.is_reliable() || !entry.is_gross()) return;
      make_warning(fault, std::isfinite(entry.backward) ? PatternKind::cancellation : PatternKind::overflow,
                   "It is right but for values extremely close to 0 or to the end of the range.");
    }
    if (fault.is_warning && known_.covers(fault)) return;

    const bool is_trusted = options_.trusts_suspects && entry.is_provisional && !is_special;
    const Confirmation found =
        is_trusted ? Confirmation::wrong : confirm_nearby(probe_, output, coordinate, entry, random_);
    if (found == Confirmation::dismissed) return;
    if (found == Confirmation::imprecise) {
      make_warning(
          fault, PatternKind::cancellation,
          "The backward has no right digit here, though its error is only of the size of the forward's rounding.");
    }
    if (!fault.is_warning) wrong_around_.insert(input.position);
    keep(std::move(fault));
  }

  /// Close to the end of a range all steps are tiny. A forward that rounds or iterates may then not move at all, and
  /// the few steps that fit cannot measure its noise, which only a gross error rules out.
  bool lacks_room(const Comparison& entry, std::size_t coordinate) const {
    const double value = probe_.point()[coordinate];
    const double room = probe_.room(coordinate, value);
    const Range& range = probe_.range_of(coordinate);
    constexpr double max_fraction_of_range = 0.01;
    if (!std::isfinite(entry.backward) || room >= max_fraction_of_range * (range.high - range.low)) return false;
    const bool is_flat = std::abs(entry.estimate.value) <= entry.tolerance;
    if (is_flat) return room < std::pow(Precision::of(float64).epsilon, 0.25) * std::max(std::abs(value), 1.0);
    return !entry.is_gross() && room < std::cbrt(probe_.precision().epsilon) * std::abs(value);
  }

  /// As those of a large random triangular system are. Outputs that only follow huge inputs were asked for by a range.
  bool has_huge_outputs() const {
    return largest_of(probe_.value()) / std::max(largest_of(probe_.point()), 1.0) >
               std::sqrt(probe_.precision().largest) &&
           !probe_.precision().is_half();
  }

  /// At extreme values, a fault counts only where the forward shows by itself that it is meant for them: it varies on
  /// their scale, as log does. The backward then has a threshold or an epsilon that the forward lacks.
  bool is_plain_at_own_scale(const Comparison& entry, std::size_t coordinate) const {
    const double value = probe_.point()[coordinate];
    return std::isfinite(entry.backward) && entry.is_gross() && entry.estimate.value != 0 &&
           entry.estimate.is_reliable() &&
           entry.estimate.step < std::min(std::abs(value), probe_.room(coordinate, value));
  }

  static void make_warning(Fault& fault, PatternKind pattern, const std::string& explanation) {
    fault.is_warning = true;
    fault.pattern = Pattern{pattern, explanation};
  }

  Probe& probe_;
  const DerivativeOptions& options_;
  KnownFaults known_;
  Generator& random_;
  Statistics& statistics_;
  DerivativeResult result_;
  /// The positions of the inputs whose gradients were confirmed to be wrong around this point.
  std::set<std::size_t> wrong_around_;
};

}  // namespace

bool is_small(const Probe& probe) {
  return std::max(probe.point().size(), probe.value().size()) <= max_size_for_whole_jacobian;
}

DerivativeResult compare_derivatives(Probe& probe, const DerivativeOptions& options, const KnownFaults& known,
                                     Generator& random, Statistics& statistics) {
  if (probe.value().empty()) return {};
  return DerivativeCheck(probe, options, known, random, statistics).run();
}

}  // namespace backplane::gradcheck
