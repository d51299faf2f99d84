#include "explain/diagnose.hpp"

#include <algorithm>

#include "explain/patterns.hpp"
#include "explain/region.hpp"
#include "explain/shrink.hpp"
#include "method/examine.hpp"
#include "method/text.hpp"
#include "search/schedule.hpp"

namespace backplane::gradcheck {
namespace {

constexpr int survey_size = 12;

class Diagnosis {
 public:
  Diagnosis(Sample& sample, Finding& finding, const CheckSample& check, uint64_t seed)
      : sample_(sample), finding_(finding), check_(check), random_(seed) {}

  void run() {
    const StillFails keep_if_failing = [&](const Sample& candidate) {
      std::optional<Finding> found = same_fault(candidate);
      if (found) finding_ = std::move(*found);
      return found.has_value();
    };
    const Sample original = sample_;
    // A guard's pattern may not show in the smallest case, where it is still the same fault.
    std::optional<Pattern> pattern;
    if (!finding_.pattern.empty() && !finding_.entry) pattern = Pattern{finding_.pattern, finding_.explanation};
    shrink_sizes(sample_, keep_if_failing, random_);
    const bool special = finding_.pattern == special_point_pattern;
    if (!special && !pattern)
      pattern = finding_.entry && finding_.order == 1 ? entry_pattern(original) : size_pattern();
    simplify_values(sample_, keep_if_failing);
    if (special) pattern = special_pattern();
    if (!pattern) return;
    finding_.pattern = pattern->name;
    finding_.explanation = pattern->explanation;
  }

 private:
  std::optional<Finding> same_fault(const Sample& candidate) const {
    std::optional<Finding> found = check_(candidate);
    const auto is_special = [](const Finding& finding) { return finding.pattern == special_point_pattern; };
    const bool same = found && found->kind == finding_.kind && found->subject == finding_.subject &&
                      is_special(*found) == is_special(finding_);
    return same ? found : std::nullopt;
  }

  /// How many of four fresh draws at these sizes are wrong in any way.
  int failures_at(const Binding& binding) {
    int failures = 0;
    for (int draw = 0; draw < 4; ++draw) {
      const std::optional<Sample> fresh = try_redraw(sample_, binding, random_);
      failures += fresh && check_(*fresh) ? 1 : 0;
    }
    return failures;
  }

  void add_specimen(std::vector<Specimen>& specimens, Sizing sizing, ValueRecipe values, std::size_t turn) {
    Recipe recipe = sample_.recipe;
    recipe.sizing = sizing;
    recipe.values = values;
    recipe.turn = turn;
    try {
      // The same settings, since a fault may depend on them.
      Sample fresh = sample_;
      fresh.recipe = recipe;
      fresh = redraw(fresh, draw_sample(sample_.call.op, recipe, 0, random_).binding, random_);
      if (std::optional<Specimen> specimen = Specimen::of(problem_of(fresh.call)))
        specimens.push_back(std::move(*specimen));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a survey does without the cases that cannot be built
    }
  }

  std::optional<Pattern> entry_pattern(const Sample& original) {
    const std::string input = tensors_of(sample_.call)[finding_.entry->input].name;
    std::vector<Specimen> ordinary;
    for (int turn = 0; turn < survey_size; ++turn) add_specimen(ordinary, Sizing::distinct, {}, turn);
    for (int turn = 0; turn < survey_size && ordinary.size() < survey_size / 2; ++turn)
      add_specimen(ordinary, Sizing::broadcast, {}, turn);
    const bool ordinary_are_right = !ordinary.empty() && std::ranges::none_of(ordinary, [&](const Specimen& each) {
      return each.is_wrong_in(input);
    });

    std::vector<Specimen> failing;
    for (const Call* call : {&original.call, static_cast<const Call*>(&sample_.call)}) {
      if (std::optional<Specimen> specimen = Specimen::of(problem_of(*call))) failing.push_back(std::move(*specimen));
    }
    if (ordinary_are_right) {
      if (std::optional<Pattern> pattern = broadcast_pattern(input, failing)) return pattern;
      if (std::optional<Pattern> pattern = size_pattern()) return pattern;
    }
    std::vector<Specimen> scaled = failing;
    for (const ValueRecipe& values : usual_scales()) add_specimen(scaled, Sizing::tiny, values, SIZE_MAX);
    if (std::optional<Pattern> pattern = region_pattern(ordinary, scaled, problem_of(sample_.call), finding_))
      return pattern;
    if (ordinary_are_right) {
      if (std::optional<Pattern> pattern = magnitude_pattern()) return pattern;
    }
    if (ordinary_are_right || ordinary.empty()) std::ranges::move(failing, std::back_inserter(ordinary));
    return jacobian_pattern(ordinary, input);
  }

  std::optional<Pattern> broadcast_pattern(const std::string& input, const std::vector<Specimen>& failing) {
    Binding whole = sample_.binding;
    if (std::erase_if(whole.collapsed, [&](const auto& dim) { return dim.first == input; }) == 0) return std::nullopt;
    if (failures_at(whole) > 0 || failures_at(sample_.binding) < 3) return std::nullopt;
    const std::string how = jacobian_pattern(failing, input).value_or(Pattern{}).name;
    return Pattern{"broadcast", message("The gradient of ", input, " is wrong only when ", input, " is broadcast",
                                        how == "terms_missing" || how == "overwritten"
                                            ? ": it is not summed over all that was stretched."
                                            : ".")};
  }

  /// Shrinking has tried the smaller sizes already. This tries the neighbouring one again, on fresh values.
  std::optional<Pattern> size_pattern() {
    constexpr int64_t least_telling_size = 5;
    if (is_special(sample_.recipe.values.style)) return std::nullopt;
    for (const auto& [name, size] : Binding(sample_.binding).sizes) {
      if (size != 1 && size < least_telling_size) continue;
      Binding other = sample_.binding;
      other.sizes[name] = size == 1 ? 2 : size - 1;
      if (failures_at(other) > 0 || failures_at(sample_.binding) < 3) continue;
      const std::string dim = name.starts_with('*') ? "a dim" : name;
      if (size > 1)
        return Pattern{"size", message("It goes wrong when ", dim, " reaches ", size,
                                       ", and is right at every smaller size tried.")};
      other.sizes[name] = 3;
      if (failures_at(other) == 0)
        return Pattern{"size", message("It is wrong when ", dim, " is 1, and right when that is 2 or 3.")};
    }
    return std::nullopt;
  }

  /// The sample with every floating value changed; none if that leaves a range.
  std::optional<Sample> transformed(const std::function<double(double)>& change) {
    std::optional<Sample> changed = sample_;
    const std::vector<TensorSlot> slots = tensors_of(sample_.call);
    for (std::size_t i = 0; i < slots.size() && changed; ++i) {
      if (!is_floating(slots[i].tensor->dtype())) continue;
      Vector values = slots[i].tensor->to_vector();
      std::ranges::transform(values, values.begin(), change);
      changed = with_values(*changed, i, values);
    }
    return changed;
  }

  std::optional<Pattern> magnitude_pattern() {
    // A fault that was found at ordinary values is not about their size, even if it is easily missed at others.
    const ValueRecipe& values = sample_.recipe.values;
    if (values.style == Style::spread && values.scale == 1 && values.centre == 0) return std::nullopt;
    double size = 0;
    for (const TensorSlot& slot : tensors_of(sample_.call)) {
      if (is_floating(slot.tensor->dtype())) size = std::max(size, largest_of(slot.tensor->to_vector()));
    }
    const std::optional<Sample> plain =
        size > 0 ? transformed([&](double value) { return value / size * 0.9; }) : std::nullopt;
    if ((size > 0.1 && size < 3) || !plain || check_(*plain)) return std::nullopt;
    const std::string text =
        message("It is right for values of ordinary size, and ", finding_.kind == "not_finite" ? "not finite" : "wrong",
                " for ", size > 1 ? "large" : "small", " ones such as these");
    if (finding_.kind != "not_finite") return Pattern{"region", text + '.'};
    return Pattern{"overflow", text + ": something in the backward overflows or underflows."};
  }

  Pattern special_pattern() {
    const std::string fault = finding_.kind == "not_finite" ? "not finite" : "wrong";
    Pattern fallback{special_point_pattern,
                     message("The gradient is ", fault, " at this very point, and right around it.")};
    const std::vector<TensorSlot> slots = tensors_of(sample_.call);
    if (finding_.order != 1) return fallback;
    // A fault that moves with the values is about how they relate, not about where they are.
    for (const double shift : {0.0137, -0.0137}) {
      const std::optional<Sample> shifted = transformed([&](double value) { return value + shift; });
      if (shifted && same_fault(*shifted))
        return {"ties", message("The gradient is ", fault, " where values are equal, and right once they differ.")};
    }
    Vector values = slots[finding_.entry->input].tensor->to_vector();
    const double at = values[finding_.entry->input_element];
    for (double& value : values) value += value == at ? between(random_, 0.01, 0.02) : 0;
    const std::optional<Sample> moved = with_values(sample_, finding_.entry->input, values);
    if (!moved || check_(*moved)) return fallback;
    return {special_point_pattern, message("The gradient is ", fault, " where ", slots[finding_.entry->input].name,
                                           " is exactly ", number_text(at), ", and right around that.")};
  }

  Sample& sample_;
  Finding& finding_;
  const CheckSample& check_;
  Generator random_;
};

}  // namespace

void diagnose(Sample& sample, Finding& finding, const CheckSample& check, uint64_t seed) {
  Diagnosis(sample, finding, check, seed).run();
}

}  // namespace backplane::gradcheck
