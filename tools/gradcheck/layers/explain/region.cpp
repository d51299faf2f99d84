#include "explain/region.hpp"

#include <algorithm>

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

  void add(const JacobianPair& pair, const std::string& name) {
    const Segment* input = pair.input(name);
    for (std::size_t j = input != nullptr ? input->offset : 0; input != nullptr && j < input->end(); ++j) {
      bool resolved = false;
      bool suspect = false;
      for (std::size_t i = 0; i < pair.jacobians.outputs.size(); ++i) {
        resolved = resolved || pair.jacobians.at(i, j).outcome == Outcome::resolved;
        suspect = suspect || pair.jacobians.at(i, j).outcome == Outcome::suspect;
      }
      if (suspect || resolved) (suspect ? wrong : right).push_back(pair.point[j]);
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
double bisect_bound(const Problem& problem, const Entry& entry, double right) {
  Probe probe(problem);
  const std::size_t j = segment_for(probe.inputs(), entry.input).offset + static_cast<std::size_t>(entry.input_element);
  const std::size_t i =
      segment_for(probe.outputs(), entry.output).offset + static_cast<std::size_t>(entry.output_element);
  Vector x = probe.point();
  double wrong = x[j];
  for (int step = 0; step < max_bisection_steps && std::abs(wrong - right) > bound_precision * std::abs(wrong);
       ++step) {
    x[j] = rounded((wrong + right) / 2, probe.input_at(j).dtype);
    (compare_entry_at(probe, x, i, j).outcome == Outcome::suspect ? wrong : right) = x[j];
  }
  return wrong;
}

}  // namespace

std::optional<Pattern> region_pattern(const std::vector<JacobianPair>& ordinary,
                                      const std::vector<JacobianPair>& scaled, const Problem& problem,
                                      const Fault& finding) {
  const Input& input = problem.inputs[finding.entry->input];
  Observations seen;
  for (const JacobianPair& pair : ordinary) seen.add(pair, input.name);
  if (max_wrong_per_right * seen.right.size() < seen.wrong.size()) return std::nullopt;
  for (const JacobianPair& pair : scaled) seen.add(pair, input.name);
  if (seen.right.size() < min_observations || seen.wrong.size() < min_observations) return std::nullopt;

  for (const Side& side : sides) {
    const auto key = [&](double value) { return side.key(value); };
    const double last_right = std::ranges::max(seen.right, {}, key);
    if (key(last_right) >= key(std::ranges::min(seen.wrong, {}, key))) continue;
    const double at = input.value.to_vector()[finding.entry->input_element];
    double bound = not_a_number;
    try {
      bound = bisect_bound(problem, *finding.entry, side.by_size ? std::copysign(last_right, at) : last_right);
    } catch (const Fault&) {
      return std::nullopt;
    }
    if (key(bound) > key(std::ranges::min(seen.wrong, {}, key)) + bound_rtol * std::abs(bound) + bound_atol)
      return std::nullopt;
    if (std::abs(bound) < bound_precision * std::abs(at) && !side.by_size) bound = 0;
    const std::string where =
        message(side.by_size ? "|" : "", input.name, side.text, number_text(side.by_size ? std::abs(bound) : bound, 3));
    if (finding.kind != FaultKind::not_finite)
      return Pattern{PatternKind::region, message("The gradient is wrong only where ", where, '.')};
    if (std::abs(bound) < min_overflowing_value)
      return Pattern{PatternKind::region,
                     message("The gradient is not finite where ", where, ", and right elsewhere.")};
    return Pattern{PatternKind::overflow,
                   message("The gradient is not finite where ", where, ": something in the backward overflows there.")};
  }
  return std::nullopt;
}

}  // namespace backplane::gradcheck
