#include "explain/region.hpp"

#include <algorithm>

#include "explain/illustrate.hpp"
#include "method/text.hpp"

namespace backplane::gradcheck {
namespace {

/// The values of the elements whose gradients were seen to be right, and wrong.
struct Sightings {
  Vector right;
  Vector wrong;

  void add(const Specimen& specimen, const std::string& name) {
    const Segment* input = specimen.input(name);
    for (std::size_t j = input != nullptr ? input->offset : 0; input != nullptr && j < input->end(); ++j) {
      bool resolved = false;
      bool suspect = false;
      for (std::size_t i = 0; i < specimen.jacobians.outputs.size(); ++i) {
        resolved = resolved || specimen.jacobians.at(i, j).outcome == Outcome::resolved;
        suspect = suspect || specimen.jacobians.at(i, j).outcome == Outcome::suspect;
      }
      if (suspect || resolved) (suspect ? wrong : right).push_back(specimen.point[j]);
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

/// Narrows the bound down by moving the element at fault. Returns its value on the wrong side.
double bisect_bound(const Problem& problem, const Entry& entry, double right) {
  Probe probe(problem);
  const std::size_t j = segment_for(probe.inputs(), entry.input).offset + static_cast<std::size_t>(entry.input_element);
  const std::size_t i =
      segment_for(probe.outputs(), entry.output).offset + static_cast<std::size_t>(entry.output_element);
  Vector x = probe.point();
  double wrong = x[j];
  for (int step = 0; step < 40 && std::abs(wrong - right) > 1e-5 * std::abs(wrong); ++step) {
    x[j] = rounded((wrong + right) / 2, probe.input_at(j).dtype);
    (judge_entry_at(probe, x, i, j).outcome == Outcome::suspect ? wrong : right) = x[j];
  }
  return wrong;
}

}  // namespace

std::optional<Pattern> region_pattern(const std::vector<Specimen>& ordinary, const std::vector<Specimen>& scaled,
                                      const Problem& problem, const Finding& finding) {
  constexpr std::size_t least_sightings = 4;
  const Input& input = problem.inputs[finding.entry->input];
  Sightings seen;
  for (const Specimen& specimen : ordinary) seen.add(specimen, input.name);
  // An error that is everywhere, but falls below the tolerance in some corner, is no region.
  if (4 * seen.right.size() < seen.wrong.size()) return std::nullopt;
  for (const Specimen& specimen : scaled) seen.add(specimen, input.name);
  if (seen.right.size() < least_sightings || seen.wrong.size() < least_sightings) return std::nullopt;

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
    if (key(bound) > key(std::ranges::min(seen.wrong, {}, key)) + 0.01 * std::abs(bound) + 1e-9) return std::nullopt;
    if (std::abs(bound) < 1e-5 * std::abs(at) && !side.by_size) bound = 0;
    const std::string where =
        message(side.by_size ? "|" : "", input.name, side.text, number_text(side.by_size ? std::abs(bound) : bound, 3));
    if (finding.kind != "not_finite")
      return Pattern{"region", message("The gradient is wrong only where ", where, '.')};
    if (std::abs(bound) < 10)
      return Pattern{"region", message("The gradient is not finite where ", where, ", and right elsewhere.")};
    return Pattern{"overflow",
                   message("The gradient is not finite where ", where, ": something in the backward overflows there.")};
  }
  return std::nullopt;
}

}  // namespace backplane::gradcheck
