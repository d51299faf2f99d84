#include "explain/region.hpp"

#include <algorithm>

#include "explain/blocks.hpp"
#include "explain/illustrate.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// With fewer right or wrong elements than this, their order may be chance.
constexpr std::size_t min_observations = 4;
/// If wrong elements outnumber right ones by more than this at ordinary values, the error is everywhere, and only
/// falls below the tolerance in some corner.
constexpr std::size_t max_wrong_per_right = 4;
/// The bound is shown to three digits, so it is found to five. A bound this close to 0 is 0.
constexpr double bound_precision = 1e-5;
constexpr int max_bisection_steps = 40;
/// The bound is found for one element, and may miss a wrong value of another by this much.
constexpr double bound_rtol = 0.01;
constexpr double bound_atol = 1e-9;
/// Nothing overflows at smaller values than this, so a NaN there has another cause.
constexpr double min_overflowing_value = 10;

/// The values of the elements whose gradients were seen to be right, and wrong.
struct Observations {
  Vector right;
  Vector wrong;
  /// Whether every wrong entry has only the wrong sign, and whether every one is 0.
  bool are_negated = true;
  bool are_zero = true;

  /// Only entries that are wrong in the way of `kind` count as wrong, since another fault has a region of its own.
  void add(const JacobianPair& pair, const std::string& name, FaultKind kind) {
    const Segment* input = pair.input(name);
    for (std::size_t j = input != nullptr ? input->offset : 0; input != nullptr && j < input->end(); ++j) {
      bool is_right = false;
      bool is_faulty = false;
      for (std::size_t i = 0; i < pair.jacobians.outputs.size(); ++i) {
        const Comparison& entry = pair.jacobians.at(i, j);
        const bool is_finite = std::isfinite(entry.backward);
        is_right |= kind == FaultKind::not_finite ? is_finite : entry.outcome == Outcome::resolved;
        if (!is_wrong(entry) || is_finite == (kind == FaultKind::not_finite)) continue;
        is_faulty = true;
        are_negated &= matches(entry.backward, entry, -1);
        are_zero &= entry.backward == 0;
      }
      if (is_faulty || is_right) (is_faulty ? wrong : right).push_back(pair.point[j]);
    }
  }
};

/// A way of ordering values such that the wrong ones come last.
struct Side {
  const char* text;
  bool by_size;
  double sign;

  double key(double value) const { return sign * (by_size ? std::abs(value) : value); }
};

constexpr std::array<Side, 4> sides{{{" > ", false, 1}, {" < ", false, -1}, {"| > ", true, 1}, {"| < ", true, -1}}};

/// Finds the bound by bisection on the value of the element at fault. Returns the nearest value that is still wrong.
double bisect_bound(const Problem& problem, const Fault& finding, double right) {
  const Entry& entry = *finding.entry;
  Probe probe(problem);
  const std::size_t j = segment_for(probe.inputs(), entry.input).offset + static_cast<std::size_t>(entry.input_element);
  const std::size_t i =
      segment_for(probe.outputs(), entry.output).offset + static_cast<std::size_t>(entry.output_element);
  const auto is_faulty_at = [&](const Vector& x) {
    if (finding.kind != FaultKind::not_finite) return is_wrong(compare_entry_at(probe, x, i, j, Depth::provisional));
    const std::optional<Tape> tape = probe.record(x);
    return tape && !std::isfinite(tape->row(i)[j]);
  };
  Vector x = probe.point();
  double wrong = x[j];
  for (int step = 0; step < max_bisection_steps && std::abs(wrong - right) > bound_precision * std::abs(wrong);
       ++step) {
    // Values of one sign may be many decades apart.
    const double geometric = std::copysign(std::sqrt(std::abs(wrong)) * std::sqrt(std::abs(right)), wrong);
    x[j] = probe.round(j, wrong / right > 0 && std::isfinite(wrong / right) ? geometric : (wrong + right) / 2);
    (is_faulty_at(x) ? wrong : right) = x[j];
  }
  return wrong;
}

struct Region {
  /// Such as "x > 2".
  std::string text;
  /// Of a region with one bound; else 0.
  double bound = 0;
};

class RegionFinder {
 public:
  RegionFinder(const Observations& seen, const Problem& problem, const Fault& finding)
      : seen_(seen),
        problem_(problem),
        finding_(finding),
        name_(problem.inputs[finding.entry->input].name),
        at_(reals_of(problem.inputs[finding.entry->input].value)[finding.entry->input_element]) {}

  std::optional<Region> beyond_bound(const Side& side) const {
    const auto key = [&](double value) { return side.key(value); };
    const double last_right = std::ranges::max(seen_.right, {}, key);
    const double first_wrong = key(std::ranges::min(seen_.wrong, {}, key));
    if (key(last_right) >= first_wrong) return std::nullopt;
    const double bound = bound_towards(side.by_size ? std::copysign(last_right, at_) : last_right);
    if (key(bound) > first_wrong + slack(bound)) return std::nullopt;
    return Region{
        message(side.by_size ? "|" : "", name_, side.text, number_text(side.by_size ? std::abs(bound) : bound, 3)),
        bound};
  }

  std::optional<Region> between_bounds(bool by_size) const {
    const auto key = [&](double value) { return by_size ? std::abs(value) : value; };
    const double lowest = key(std::ranges::min(seen_.wrong, {}, key));
    const double highest = key(std::ranges::max(seen_.wrong, {}, key));
    Range nearest_right;
    for (const double value : seen_.right) {
      if (key(value) >= lowest && key(value) <= highest) return std::nullopt;
      if (key(value) < lowest) nearest_right.low = std::max(nearest_right.low, key(value));
      if (key(value) > highest) nearest_right.high = std::min(nearest_right.high, key(value));
    }
    if (std::isinf(nearest_right.high - nearest_right.low)) return std::nullopt;
    const double sign = by_size && at_ < 0 ? -1 : 1;
    const double low = key(bound_towards(sign * nearest_right.low));
    const double high = key(bound_towards(sign * nearest_right.high));
    if (low > lowest + slack(low) || high < highest - slack(high)) return std::nullopt;
    const char* bar = by_size ? "|" : "";
    return Region{message(number_text(low, 3), " < ", bar, name_, bar, " < ", number_text(high, 3))};
  }

 private:
  static double slack(double bound) { return bound_rtol * std::abs(bound) + bound_atol; }

  double bound_towards(double right) const {
    const double bound = bisect_bound(problem_, finding_, right);
    return right / at_ < 0 && std::abs(bound) < bound_precision * std::abs(at_) ? 0 : bound;
  }

  const Observations& seen_;
  const Problem& problem_;
  const Fault& finding_;
  std::string name_;
  double at_;
};

std::optional<Region> find_region(const Observations& seen, const Problem& problem, const Fault& finding) {
  const RegionFinder finder(seen, problem, finding);
  try {
    for (const Side& side : sides) {
      if (std::optional<Region> region = finder.beyond_bound(side)) return region;
    }
    for (const bool by_size : {false, true}) {
      if (std::optional<Region> region = finder.between_bounds(by_size)) return region;
    }
  } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): a guard that trips on the way leaves the bound unknown
  }
  return std::nullopt;
}

/// The expression that overflows at exactly this bound, such as "exp(2 x)"; empty if there is none.
std::string overflowing_at(double bound, const std::string& name, DType dtype) {
  for (const double multiple : {1.0, 2.0, 0.5, 3.0, 4.0}) {
    if (std::abs(std::abs(bound) * multiple / std::log(Precision::of(dtype).largest) - 1) < bound_rtol)
      return message("exp(", bound < 0 ? "-" : "", multiple != 1 ? message(multiple, ' ') : "", name, ')');
  }
  for (const int power : {2, 3, 4}) {
    if (std::abs(std::abs(bound) / std::pow(Precision::of(dtype).largest, 1.0 / power) - 1) < bound_rtol)
      return message(name, '^', power);
  }
  return "";
}

}  // namespace

std::optional<Pattern> region_pattern(const std::vector<JacobianPair>& ordinary,
                                      const std::vector<JacobianPair>& scaled, const Problem& problem,
                                      const Fault& finding) {
  const Input& input = problem.inputs[finding.entry->input];
  Observations seen;
  for (const JacobianPair& pair : ordinary) seen.add(pair, input.name, finding.kind);
  if (max_wrong_per_right * seen.right.size() < seen.wrong.size()) return std::nullopt;
  for (const JacobianPair& pair : scaled) seen.add(pair, input.name, finding.kind);
  if (seen.right.size() < min_observations || seen.wrong.size() < min_observations) return std::nullopt;
  const std::optional<Region> region = find_region(seen, problem, finding);
  if (!region) return std::nullopt;

  const std::string subject = finding.order == 1 ? "The gradient " : "The second derivative ";
  const bool is_finite = finding.kind != FaultKind::not_finite;
  const std::string overflowing = overflowing_at(region->bound, input.name, input.value.dtype());
  const std::string how = message(subject, is_finite ? "is 0" : "is not finite", " where ", region->text);
  if (!overflowing.empty() && (!is_finite || seen.are_zero))
    return Pattern{PatternKind::overflow, message(how, ", which is where ", overflowing, " overflows.")};
  if (!is_finite && std::abs(region->bound) >= min_overflowing_value)
    return Pattern{PatternKind::overflow, how + ": something in the backward overflows there."};
  if (!is_finite) return Pattern{PatternKind::region, how + ", and finite elsewhere."};
  if (seen.are_negated)
    return Pattern{PatternKind::region_sign,
                   message(subject, "has the wrong sign where ", region->text, ", and is right elsewhere.")};
  return Pattern{PatternKind::region, message(subject, "is wrong only where ", region->text, '.')};
}

}  // namespace backplane::gradcheck
