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
/// It is a short binary fraction, so that equal differences stay exactly equal.
constexpr double generic_shift = 7.0 / 512;

/// For each stage of a diagnosis. They are enough to shrink a dim of thousands by bisection.
constexpr int max_checks = 400;
constexpr int64_t max_forwards = 30000;

struct OutOfBudget {};

class Diagnosis {
 public:
  Diagnosis(DrawnCase& drawn, Fault& finding, const CheckCase& check, uint64_t seed)
      : drawn_(drawn), finding_(finding), check_(check), seed_(seed), random_(seed) {}

  void run() {
    const StillFails keep_if_failing = [&](const DrawnCase& candidate) {
      std::optional<Fault> found = same_fault(candidate);
      if (found) finding_ = std::move(*found);
      return found.has_value();
    };
    const DrawnCase original = drawn_;
    // A pattern that a guard has named is kept, since the shrunk case may be too small to show it.
    std::optional<Pattern> pattern = finding_.entry ? std::nullopt : finding_.pattern;
    within_budget([&] { shrink_sizes(drawn_, keep_if_failing, random_); });
    within_budget([&] { simplify_values(drawn_, keep_if_failing); });
    within_budget([&] {
      if (finding_.has_pattern(PatternKind::special_point)) {
        pattern = special_pattern();
      } else if (!pattern && !finding_.pattern) {
        pattern = finding_.entry ? entry_pattern(original) : size_pattern();
      }
    });
    if (pattern) finding_.pattern = std::move(pattern);
  }

 private:
  void within_budget(const std::function<void()>& stage) {
    checks_ = 0;
    forwards_ = {};
    try {
      stage();
    } catch (const OutOfBudget&) {  // NOLINT(bugprone-empty-catch): what the stage has reached so far stands
    }
  }

  /// The fault of a case in the same derivative, if it has one.
  std::optional<Fault> check(const DrawnCase& candidate) {
    if (++checks_ > max_checks || forwards_.value() > max_forwards)
      throw OutOfBudget{};  // NOLINT(*-throw-by-value-catch-by-reference)
    for (Fault& found : check_(candidate)) {
      if (!found.is_warning && found.kind == finding_.kind && found.subject == finding_.subject)
        return std::move(found);
    }
    return std::nullopt;
  }

  std::optional<Fault> same_fault(const DrawnCase& candidate) {
    std::optional<Fault> found = check(candidate);
    return found && is_isolated(*found) == is_isolated(finding_) ? found : std::nullopt;
  }

  /// How many fresh draws at these sizes have the fault.
  int failures_at(const Binding& binding) {
    int failures = 0;
    for (int draw = 0; draw < draws_per_shape; ++draw) {
      const std::optional<DrawnCase> fresh = try_redraw(drawn_, binding, random_);
      failures += fresh && check(*fresh) ? 1 : 0;
    }
    return failures;
  }

  /// The function whose first derivative is at fault; none if that cannot be set up for this call.
  std::optional<Problem> judged_problem(const Call& call) const {
    try {
      return finding_.order == 2 ? gradient_problem(problem_of(call), seed_) : problem_of(call);
    } catch (const Fault&) {
      return std::nullopt;
    }
  }

  void add_jacobians(std::vector<JacobianPair>& pairs, const std::optional<DrawnCase>& drawn) const {
    const std::optional<Problem> problem = drawn ? judged_problem(drawn->call) : std::nullopt;
    if (std::optional<JacobianPair> pair = problem ? JacobianPair::of(*problem) : std::nullopt)
      pairs.push_back(std::move(*pair));
  }

  /// With the same settings, since a fault may depend on them. None if it cannot be built.
  std::optional<DrawnCase> fresh_case(SizeMode size_mode, ValueSpec values, std::size_t variant) {
    DrawnCase fresh = drawn_;
    fresh.spec.size_mode = size_mode;
    fresh.spec.values = values;
    fresh.spec.variant = variant;
    fresh.spec.example_radius = 0.1;
    fresh.spec.stretched_input.reset();
    try {
      return redraw(fresh, draw_case(drawn_.call.op, fresh.spec, 0, random_).binding, random_);
    } catch (const Error& error) {
      if (aborts_check(error)) throw;
      return std::nullopt;
    }
  }

  /// Fresh shapes may all be refused but for one size, and a factor of 1/n would then look constant.
  std::vector<JacobianPair> with_each_dim_larger() {
    DrawnCase ordinary = drawn_;
    ordinary.spec.values = {};
    std::vector<JacobianPair> pairs;
    for (const auto& [name, size] : drawn_.binding.sizes) {
      Binding binding = drawn_.binding;
      binding.sizes[name] = size + 1;
      if (size < drawn_.spec.domain->max_size) add_jacobians(pairs, try_redraw(ordinary, binding, random_));
    }
    return pairs;
  }

  /// A constant factor shows in a few small cases of different scales, which spares a slow operator the whole survey.
  std::optional<Pattern> constant_factor_pattern(const std::string& input, std::vector<JacobianPair> pairs,
                                                 const std::vector<JacobianPair>& larger) {
    constexpr std::size_t min_wrong_cases = 4;
    pairs.insert(pairs.end(), larger.begin(), larger.end());
    for (const double scale : {1.0, 30.0, 1.0, 0.01})
      add_jacobians(pairs, fresh_case(SizeMode::tiny, {Distribution::spread, scale}, random_variant));
    const auto wrong = std::ranges::count_if(pairs, [&](const JacobianPair& each) { return each.is_wrong_in(input); });
    return std::cmp_greater_equal(wrong, min_wrong_cases) ? uniform_pattern(pairs, input, finding_) : std::nullopt;
  }

  std::optional<Pattern> entry_pattern(const DrawnCase& original) {
    const std::optional<Problem> problem = judged_problem(drawn_.call);
    if (!problem) return std::nullopt;
    const std::string input = problem->inputs[finding_.entry->input].name;
    std::vector<JacobianPair> failing;
    add_jacobians(failing, original);
    add_jacobians(failing, drawn_);
    std::vector<JacobianPair> larger = with_each_dim_larger();
    if (std::optional<Pattern> pattern = constant_factor_pattern(input, failing, larger)) return pattern;

    std::vector<JacobianPair> ordinary;
    for (int variant = 0; variant < survey_size; ++variant)
      add_jacobians(ordinary, fresh_case(SizeMode::distinct, {}, variant));
    for (int variant = 0; variant < survey_size && ordinary.size() < survey_size / 2; ++variant)
      add_jacobians(ordinary, fresh_case(SizeMode::broadcast, {}, variant));
    const bool ordinary_are_right = !ordinary.empty() && std::ranges::none_of(ordinary, [&](const JacobianPair& each) {
      return each.is_wrong_in(input) && finding_.kind != FaultKind::not_finite;
    });
    if (std::optional<Pattern> pattern = broadcast_pattern(input, failing)) return pattern;
    if (ordinary_are_right) {
      if (std::optional<Pattern> pattern = size_pattern()) return pattern;
    }
    std::vector<JacobianPair> scaled = failing;
    const bool is_extreme = drawn_.spec.values.distribution == Distribution::extreme;
    for (const std::span<const ValueSpec> scales :
         {usual_scales(), extreme_scales().first(is_extreme ? extreme_scales().size() : 0)}) {
      for (const ValueSpec& values : scales) add_jacobians(scaled, fresh_case(SizeMode::tiny, values, random_variant));
    }
    if (std::optional<Pattern> pattern = region_pattern(ordinary, scaled, *problem, finding_)) return pattern;
    if (ordinary_are_right) {
      if (std::optional<Pattern> pattern = magnitude_pattern()) return pattern;
    }
    std::ranges::move(failing, std::back_inserter(ordinary));
    std::ranges::move(larger, std::back_inserter(ordinary));
    std::optional<Pattern> pattern = jacobian_pattern(ordinary, input, finding_);
    if (pattern && pattern->kind != PatternKind::approximate) return pattern;
    const std::optional<Pattern> shrinking = ordinary_are_right ? std::nullopt : shrinking_error_pattern(input);
    return shrinking ? shrinking : pattern;
  }

  /// An error of order 1/n halves, or better, each time that n doubles.
  std::optional<Pattern> shrinking_error_pattern(const std::string& input) {
    constexpr double min_fall = 1.6;
    constexpr std::array<int64_t, 3> sizes{4, 12, 32};
    DrawnCase ordinary = drawn_;
    ordinary.spec.values = {};
    for (const auto& [name, size] : drawn_.binding.sizes) {
      Vector errors;
      for (const int64_t larger : sizes) {
        Binding binding = drawn_.binding;
        binding.sizes[name] = larger;
        std::vector<JacobianPair> pairs;
        for (int draw = 0; draw < draws_per_shape && larger <= drawn_.spec.domain->max_size; ++draw)
          add_jacobians(pairs, try_redraw(ordinary, binding, random_));
        Vector each;
        for (const JacobianPair& pair : pairs)
          each.push_back(pair.input(input) != nullptr ? pair.relative_error_in(input) : 0);
        const double error = each.empty() ? 0 : std::ranges::min(each);
        if (!(error > 0) || (!errors.empty() && min_fall * std::ranges::max(each) > errors.back())) break;
        errors.push_back(error);
      }
      if (errors.size() < sizes.size()) continue;
      return Pattern{PatternKind::shrinks_with_size,
                     message("The error falls as ", name.starts_with('*') ? "a dim" : name, " grows: it is ",
                             number_text(errors.front(), 1), " of the largest slope at size ", sizes.front(), ", and ",
                             number_text(errors.back(), 1), " at size ", sizes.back(), '.')};
    }
    return std::nullopt;
  }

  std::optional<Pattern> broadcast_pattern(const std::string& input, const std::vector<JacobianPair>& failing) {
    Binding whole = drawn_.binding;
    if (std::erase_if(whole.collapsed, [&](const auto& dim) { return dim.first == input; }) == 0) return std::nullopt;
    if (failures_at(whole) > 0 || failures_at(drawn_.binding) < min_failing_draws) return std::nullopt;
    const std::optional<Pattern> how = jacobian_pattern(failing, input, finding_);
    const bool lacks_sum = how && (how->kind == PatternKind::terms_missing || how->kind == PatternKind::overwritten);
    return Pattern{PatternKind::broadcast,
                   message("The ", derivative_name(input, finding_.order), " is wrong only when ", input,
                           " is broadcast", lacks_sum ? ": it is not summed over all that was stretched." : ".")};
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
      if (!can_have_gradient(slots[i].tensor->dtype()) || drawn_.call.constraints[slots[i].name].is_given) continue;
      Vector values = reals_of(*slots[i].tensor);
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
      if (can_have_gradient(slot.tensor->dtype())) size = std::max(size, largest_of(reals_of(*slot.tensor)));
    }
    const std::optional<DrawnCase> plain =
        size > 0 ? transformed([&](double value) { return value / size * rescaled_value; }) : std::nullopt;
    if ((size > min_ordinary_value && size < max_ordinary_value) || !plain || check(*plain)) return std::nullopt;
    const std::string text = message("It is right for values of ordinary size, and ",
                                     finding_.kind == FaultKind::not_finite ? "not finite" : "wrong", " for ",
                                     size > 1 ? "large" : "small", " ones such as these");
    if (finding_.kind != FaultKind::not_finite) return Pattern{PatternKind::region, text + '.'};
    return Pattern{PatternKind::overflow, text + ": something in the backward overflows or underflows."};
  }

  Pattern special_pattern() {
    const std::string fault = finding_.kind == FaultKind::not_finite ? "not finite" : "wrong";
    const std::string subject = finding_.order == 1 ? "The gradient is " : "The second derivative is ";
    Pattern fallback{PatternKind::special_point,
                     message(subject, fault, " only at exactly this point. Close by it is right.")};
    const std::vector<TensorSlot> slots = tensors_of(drawn_.call);
    if (finding_.entry->input >= slots.size()) return fallback;
    // If the fault survives a shift of all values, it comes from values being equal, not from one value such as 0.
    for (const double shift : {generic_shift, -generic_shift}) {
      const std::optional<DrawnCase> shifted = transformed([&](double value) { return value + shift; });
      if (shifted && same_fault(*shifted))
        return {PatternKind::ties, message(subject, fault, " only where values, or their differences, are equal.")};
    }
    Vector values = reals_of(*slots[finding_.entry->input].tensor);
    const double at = values[finding_.entry->input_element];
    for (double& value : values) value += value == at ? between(random_, 0.01, 0.02) : 0;
    const std::optional<DrawnCase> moved = with_values(drawn_, finding_.entry->input, values);
    if (!moved || check(*moved) || !fails_with_others_moved(at)) return fallback;
    const TensorSlot& slot = slots[finding_.entry->input];
    const std::string name = values.size() == 1 ? slot.name
                                                : real_text(slot.name, slot.tensor->shape(), slot.tensor->dtype(),
                                                            finding_.entry->input_element);
    return {PatternKind::special_point,
            message(subject, fault, " only where ", name, " is exactly ", number_text(at), ". Close by it is right.")};
  }

  /// Whether the element at fault, whose value is `at`, is enough for the fault: hypot(a, b) needs both to be 0.
  bool fails_with_others_moved(double at) {
    const std::optional<DrawnCase> shifted = transformed([](double value) { return value + generic_shift; });
    if (!shifted) return false;
    DrawnCase candidate = *shifted;
    Vector values = reals_of(*tensors_of(candidate.call)[finding_.entry->input].tensor);
    values[finding_.entry->input_element] = at;
    const std::optional<DrawnCase> restored = with_values(candidate, finding_.entry->input, values);
    return restored && same_fault(*restored);
  }

  DrawnCase& drawn_;
  Fault& finding_;
  const CheckCase& check_;
  uint64_t seed_;
  Generator random_;
  ForwardCount forwards_;
  int checks_ = 0;
};

}  // namespace

void diagnose(DrawnCase& drawn, Fault& finding, const CheckCase& check, uint64_t seed) {
  Diagnosis(drawn, finding, check, seed).run();
}

}  // namespace backplane::gradcheck
