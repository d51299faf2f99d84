#include "search/diagnose.hpp"

#include <algorithm>

#include "explain/patterns.hpp"
#include "explain/region.hpp"
#include "point/check_point.hpp"
#include "probe/text.hpp"
#include "search/schedule.hpp"
#include "search/shrink.hpp"

namespace backplane::gradcheck {
namespace {

/// The fresh cases on which a pattern must hold.
constexpr int survey_size = 12;
/// A shape is to blame if most fresh draws fail with it. One may pass by the luck of its values.
constexpr int draws_per_shape = 4;
constexpr int min_failing_draws = 3;
/// Many faults need a few elements to show at all, so a smaller size says nothing about the cause.
constexpr int64_t min_size_to_blame = 5;
/// Values of ordinary size lie between these, and a case is scaled to the third to see whether it then passes.
constexpr double min_ordinary_value = 0.1;
constexpr double max_ordinary_value = 3;
constexpr double rescaled_value = 0.9;
/// Moves values off a special point without landing on another, as a round number might.
constexpr double generic_shift = 0.0137;

class Diagnosis {
 public:
  Diagnosis(DrawnCase& drawn, Fault& finding, const CheckCase& check, uint64_t seed)
      : drawn_(drawn), finding_(finding), check_(check), random_(seed) {}

  void run() {
    const StillFails keep_if_failing = [&](const DrawnCase& candidate) {
      std::optional<Fault> found = same_fault(candidate);
      if (found) finding_ = std::move(*found);
      return found.has_value();
    };
    const DrawnCase original = drawn_;
    // A pattern that a guard has named is kept, since the shrunk case may be too small to show it.
    std::optional<Pattern> pattern;
    if (!finding_.entry) pattern = finding_.pattern;
    shrink_sizes(drawn_, keep_if_failing, random_);
    const bool special = finding_.has_pattern(PatternKind::special_point);
    if (!special && !pattern)
      pattern = finding_.entry && finding_.order == 1 ? entry_pattern(original) : size_pattern();
    simplify_values(drawn_, keep_if_failing);
    if (special) pattern = special_pattern();
    if (pattern) finding_.pattern = std::move(pattern);
  }

 private:
  std::optional<Fault> same_fault(const DrawnCase& candidate) const {
    std::optional<Fault> found = check_(candidate);
    const auto is_special = [](const Fault& finding) { return finding.has_pattern(PatternKind::special_point); };
    const bool same = found && found->kind == finding_.kind && found->subject == finding_.subject &&
                      is_special(*found) == is_special(finding_);
    return same ? found : std::nullopt;
  }

  /// How many fresh draws at these sizes have any fault.
  int failures_at(const Binding& binding) {
    int failures = 0;
    for (int draw = 0; draw < draws_per_shape; ++draw) {
      const std::optional<DrawnCase> fresh = try_redraw(drawn_, binding, random_);
      failures += fresh && check_(*fresh) ? 1 : 0;
    }
    return failures;
  }

  void add_jacobians(std::vector<JacobianPair>& pairs, SizeMode size_mode, ValueSpec values, std::size_t variant) {
    CaseSpec spec = drawn_.spec;
    spec.size_mode = size_mode;
    spec.values = values;
    spec.variant = variant;
    try {
      // The same settings, since a fault may depend on them.
      DrawnCase fresh = drawn_;
      fresh.spec = spec;
      fresh = redraw(fresh, draw_case(drawn_.call.op, spec, 0, random_).binding, random_);
      if (std::optional<JacobianPair> pair = JacobianPair::of(problem_of(fresh.call)))
        pairs.push_back(std::move(*pair));
    } catch (const Error& error) {
      // The survey does without a case that cannot be built.
      if (aborts_check(error)) throw;
    }
  }

  std::optional<Pattern> entry_pattern(const DrawnCase& original) {
    const std::string input = tensors_of(drawn_.call)[finding_.entry->input].name;
    std::vector<JacobianPair> ordinary;
    for (int variant = 0; variant < survey_size; ++variant) add_jacobians(ordinary, SizeMode::distinct, {}, variant);
    for (int variant = 0; variant < survey_size && ordinary.size() < survey_size / 2; ++variant)
      add_jacobians(ordinary, SizeMode::broadcast, {}, variant);
    const bool ordinary_are_right = !ordinary.empty() && std::ranges::none_of(ordinary, [&](const JacobianPair& each) {
      return each.is_wrong_in(input);
    });

    std::vector<JacobianPair> failing;
    for (const Call* call : {&original.call, static_cast<const Call*>(&drawn_.call)}) {
      if (std::optional<JacobianPair> pair = JacobianPair::of(problem_of(*call))) failing.push_back(std::move(*pair));
    }
    if (ordinary_are_right) {
      if (std::optional<Pattern> pattern = broadcast_pattern(input, failing)) return pattern;
      if (std::optional<Pattern> pattern = size_pattern()) return pattern;
    }
    std::vector<JacobianPair> scaled = failing;
    for (const ValueSpec& values : usual_scales()) add_jacobians(scaled, SizeMode::tiny, values, random_variant);
    if (std::optional<Pattern> pattern = region_pattern(ordinary, scaled, problem_of(drawn_.call), finding_))
      return pattern;
    if (ordinary_are_right) {
      if (std::optional<Pattern> pattern = magnitude_pattern()) return pattern;
    }
    if (ordinary_are_right || ordinary.empty()) std::ranges::move(failing, std::back_inserter(ordinary));
    return jacobian_pattern(ordinary, input);
  }

  std::optional<Pattern> broadcast_pattern(const std::string& input, const std::vector<JacobianPair>& failing) {
    Binding whole = drawn_.binding;
    if (std::erase_if(whole.collapsed, [&](const auto& dim) { return dim.first == input; }) == 0) return std::nullopt;
    if (failures_at(whole) > 0 || failures_at(drawn_.binding) < min_failing_draws) return std::nullopt;
    const std::optional<Pattern> how = jacobian_pattern(failing, input);
    const bool lacks_sum = how && (how->kind == PatternKind::terms_missing || how->kind == PatternKind::overwritten);
    return Pattern{PatternKind::broadcast,
                   message("The gradient of ", input, " is wrong only when ", input, " is broadcast",
                           lacks_sum ? ": it is not summed over all that was stretched." : ".")};
  }

  /// Tests whether one size is to blame. Shrinking has tried all smaller ones, and this tries the nearest again on
  /// fresh values.
  std::optional<Pattern> size_pattern() {
    if (is_special(drawn_.spec.values.distribution)) return std::nullopt;
    for (const auto& [name, size] : Binding(drawn_.binding).sizes) {
      if (size != 1 && size < min_size_to_blame) continue;
      Binding other = drawn_.binding;
      other.sizes[name] = size == 1 ? 2 : size - 1;
      if (failures_at(other) > 0 || failures_at(drawn_.binding) < min_failing_draws) continue;
      const std::string dim = name.starts_with('*') ? "a dim" : name;
      if (size > 1)
        return Pattern{PatternKind::size, message("It goes wrong when ", dim, " reaches ", size,
                                                  ", and is right at every smaller size tried.")};
      other.sizes[name] = 3;
      if (failures_at(other) == 0)
        return Pattern{PatternKind::size, message("It is wrong when ", dim, " is 1, and right when that is 2 or 3.")};
    }
    return std::nullopt;
  }

  /// The case with `change` applied to every floating value; none if a value leaves its range.
  std::optional<DrawnCase> transformed(const std::function<double(double)>& change) {
    std::optional<DrawnCase> changed = drawn_;
    const std::vector<TensorSlot> slots = tensors_of(drawn_.call);
    for (std::size_t i = 0; i < slots.size() && changed; ++i) {
      if (!is_floating(slots[i].tensor->dtype())) continue;
      Vector values = slots[i].tensor->to_vector();
      std::ranges::transform(values, values.begin(), change);
      changed = with_values(*changed, i, values);
    }
    return changed;
  }

  std::optional<Pattern> magnitude_pattern() {
    // A fault that was found at ordinary values is not caused by their magnitude.
    const ValueSpec& values = drawn_.spec.values;
    if (values.distribution == Distribution::spread && values.scale == 1 && values.centre == 0) return std::nullopt;
    double size = 0;
    for (const TensorSlot& slot : tensors_of(drawn_.call)) {
      if (is_floating(slot.tensor->dtype())) size = std::max(size, largest_of(slot.tensor->to_vector()));
    }
    const std::optional<DrawnCase> plain =
        size > 0 ? transformed([&](double value) { return value / size * rescaled_value; }) : std::nullopt;
    if ((size > min_ordinary_value && size < max_ordinary_value) || !plain || check_(*plain)) return std::nullopt;
    const std::string text = message("It is right for values of ordinary size, and ",
                                     finding_.kind == FaultKind::not_finite ? "not finite" : "wrong", " for ",
                                     size > 1 ? "large" : "small", " ones such as these");
    if (finding_.kind != FaultKind::not_finite) return Pattern{PatternKind::region, text + '.'};
    return Pattern{PatternKind::overflow, text + ": something in the backward overflows or underflows."};
  }

  Pattern special_pattern() {
    const std::string fault = finding_.kind == FaultKind::not_finite ? "not finite" : "wrong";
    Pattern fallback{PatternKind::special_point,
                     message("The gradient is ", fault, " at this very point, and right around it.")};
    const std::vector<TensorSlot> slots = tensors_of(drawn_.call);
    if (finding_.order != 1) return fallback;
    // If the fault survives a shift of all values, it comes from values being equal, not from one value such as 0.
    for (const double shift : {generic_shift, -generic_shift}) {
      const std::optional<DrawnCase> shifted = transformed([&](double value) { return value + shift; });
      if (shifted && same_fault(*shifted))
        return {PatternKind::ties,
                message("The gradient is ", fault, " where values are equal, and right once they differ.")};
    }
    Vector values = slots[finding_.entry->input].tensor->to_vector();
    const double at = values[finding_.entry->input_element];
    for (double& value : values) value += value == at ? between(random_, 0.01, 0.02) : 0;
    const std::optional<DrawnCase> moved = with_values(drawn_, finding_.entry->input, values);
    if (!moved || check_(*moved)) return fallback;
    return {PatternKind::special_point, message("The gradient is ", fault, " where ", slots[finding_.entry->input].name,
                                                " is exactly ", number_text(at), ", and right around that.")};
  }

  DrawnCase& drawn_;
  Fault& finding_;
  const CheckCase& check_;
  Generator random_;
};

}  // namespace

void diagnose(DrawnCase& drawn, Fault& finding, const CheckCase& check, uint64_t seed) {
  Diagnosis(drawn, finding, check, seed).run();
}

}  // namespace backplane::gradcheck
