#include "point/guards.hpp"

#include <algorithm>

#include "differences/confirm.hpp"
#include "differences/locate.hpp"
#include "differences/severity.hpp"
#include "probe/guarded_memory.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

/// Both gradients that a guard compares are noisy, so it allows twice as much as for one.
constexpr double pair_safety_factor = 2 * safety_factor;
/// A second forward is this far from the first, so that any state that it overwrites changes clearly.
constexpr double second_forward_distance = 0.5;
/// A kink may lie between the float32 and the float64 result at one point, but not at each of three that are this far
/// apart.
constexpr int float32_trials = 3;
constexpr double float32_trial_distance = 1e-2;
/// Up to this many inputs, all their proper subsets are tried. With more, as many subsets are drawn at random.
constexpr std::size_t max_inputs_for_all_subsets = 4;
constexpr std::size_t max_subsets = (1 << max_inputs_for_all_subsets) - 2;

Vector times(Vector values, double factor) {
  for (double& each : values) each *= factor;
  return values;
}

Vector plus(Vector a, const Vector& b) {
  std::ranges::transform(a, b, a.begin(), std::plus<>());
  return a;
}

/// Repeats the first slice of each tensor along its first dim.
Vector constant_along_first_dim(Vector flat, const std::vector<Segment>& segments) {
  for (const Segment& segment : segments) {
    if (segment.shape.empty() || segment.count == 0) continue;
    const std::size_t slice = segment.count / static_cast<std::size_t>(segment.shape[0]);
    for (std::size_t j = segment.offset + slice; j < segment.end(); ++j) flat[j] = flat[j - slice];
  }
  return flat;
}

bool in_domain(const Probe& probe, const Vector& x) {
  if (probe.problem().is_structured && x != probe.point()) return false;
  for (std::size_t j = 0; j < x.size(); ++j) {
    if (x[j] != probe.point()[j] && probe.room(j, x[j]) == 0) return false;
  }
  return true;
}

class ThreadedScope {
 public:
  ThreadedScope() {
    // An odd number splits the work unevenly.
    set_threads(3);
    api().set_option(BP_OPTION_SPLIT_ALL_LOOPS, 1);
  }
  ThreadedScope(const ThreadedScope&) = delete;
  ThreadedScope& operator=(const ThreadedScope&) = delete;
  ~ThreadedScope() {
    api().set_option(BP_OPTION_THREADS, threads_);
    api().set_option(BP_OPTION_SPLIT_ALL_LOOPS, split_);
  }

 private:
  int64_t threads_ = api().option(BP_OPTION_THREADS);
  int64_t split_ = api().option(BP_OPTION_SPLIT_ALL_LOOPS);
};

/// A fault in a varied call cannot be reproduced without the variation, so its message gets `how` in front.
template <class Body>
auto naming_condition(const std::string& how, const Body& body) {
  try {
    return body();
  } catch (Fault& fault) {
    fault.message = message(how, ": ", fault.message);
    throw;
  }
}

}  // namespace

Guards::Guards(Probe& probe, Generator& random)
    : probe_(probe),
      random_(random),
      upstream_(random_upstream(probe, random)),
      tape_(record_at_point(probe)),
      gradient_(tape_.gradient(upstream_)) {}

std::optional<std::size_t> Guards::difference(const Vector& expected, const Vector& got, const Vector& x,
                                              const Vector& upstream) {
  const Precision& precision = probe_.precision();
  // Where a steep function is saturated, its gradient is what is left of a difference of large terms: 0 or a few of
  // their ulps, by chance. Samples of its noise may all be 0.
  const double residue = std::pow(Precision::of(float64).epsilon, 2.0 / 3) * largest_of(probe_.value()) *
                         largest_of(upstream) / std::max(largest_of(x), 1.0);
  std::optional<Vector> noise;
  for (const Segment& input : probe_.inputs()) {
    bool widened = false;
    double tolerance =
        precision.rtol * largest_of(input.of(expected)) +
        backward_rounding(precision, largest_of(expected), largest_of(probe_.value()) * largest_of(upstream));
    for (std::size_t j = input.offset; j < input.end(); ++j) {
      // A gradient that is not finite is left to the comparison with finite differences.
      if (!std::isfinite(expected[j]) || std::abs(got[j] - expected[j]) <= tolerance) continue;
      if (std::abs(expected[j]) + std::abs(got[j]) <= residue) continue;
      if (!noise) noise = gradient_noise(probe_, x, upstream, random_);
      if (!std::exchange(widened, true)) {
        tolerance += pair_safety_factor * largest_of(input.of(*noise));
        tolerance += rounding_at_ordinary_values(probe_, input, upstream);
      }
      if (!(std::abs(got[j] - expected[j]) <= tolerance)) return j;
    }
  }
  return std::nullopt;
}

double Guards::plain_tolerance() const {
  return probe_.precision().rtol * largest_of(gradient_) +
         backward_rounding(probe_.precision(), 0, largest_of(probe_.value()));
}

std::string Guards::values_text(std::size_t coordinate, double expected, double got) const {
  const int digits = digits_to_differ(expected, got);
  return message("the gradient of ", probe_.input_at(coordinate).element_name(coordinate), " is ",
                 number_text(got, digits), " and not ", number_text(expected, digits), '.');
}

void Guards::check_one_backward() {
  check_repeats(2);
  if (probe_.guards().linearity) check_linearity();
}

void Guards::check_repeats(int passes) {
  const Vector& x = probe_.point();
  for (int pass = 0; pass < passes && probe_.guards().hidden_state; ++pass) {
    const Vector again = tape_.gradient(upstream_);
    const double tolerance = plain_tolerance();
    for (std::size_t j = 0; j < x.size(); ++j) {
      if (!std::isfinite(gradient_[j]) || std::abs(again[j] - gradient_[j]) <= tolerance) continue;
      report_fault(
          FaultKind::hidden_state, "backward",
          "The backward is not repeatable: it draws random numbers, or changes state that it reads. Run again, ",
          values_text(j, gradient_[j], again[j]));
    }
  }
}

void Guards::check_backward() {
  check_one_backward();
  if (!probe_.guards().hidden_state) return;
  const Vector& x = probe_.point();
  const Tape first = record_at_point(probe_);
  const std::optional<Tape> second = probe_.record(perturbed(probe_, x, second_forward_distance, random_));
  const Vector after = first.gradient(upstream_);
  if (const auto j = difference(gradient_, after, x, upstream_)) {
    report_fault(
        FaultKind::hidden_state, "backward",
        "The backward reads state that a later forward overwrites, such as a static variable. After a second forward, ",
        values_text(*j, gradient_[*j], after[*j]));
  }
}

void Guards::check_linearity() {
  const Vector& x = probe_.point();
  const auto nonlinear = [&](const std::string& how, std::size_t j, double expected, double got,
                             std::optional<Pattern> pattern = std::nullopt) {
    // A random backward may have repeated itself by chance so far.
    constexpr int passes_to_rule_out_chance = 32;
    check_repeats(passes_to_rule_out_chance);
    Fault fault =
        make_fault(FaultKind::nonlinear, "upstream gradient",
                   "The backward is not linear in the upstream gradient: ", how, ", ", values_text(j, expected, got));
    fault.pattern = std::move(pattern);
    throw_fault(std::move(fault));
  };
  const auto same = [&](const Vector& a, const Vector& b) {
    const double tolerance = probe_.precision().rtol * largest_of(a);
    return std::ranges::equal(a, b, [&](double p, double q) { return std::abs(p - q) <= tolerance; });
  };
  // A sign, two large factors that show clipping, and a small one that shows a threshold. Powers of two add no
  // rounding.
  for (const double factor : {-1.0, -64.0, 0x1p14, 0x1p-20}) {
    if (largest_of(gradient_) * std::abs(factor) > std::sqrt(probe_.precision().largest)) continue;
    const Vector got = tape_.gradient(times(upstream_, factor));
    const Vector unscaled = times(got, 1 / factor);
    const double tolerance =
        plain_tolerance() + probe_.precision().smallest / probe_.precision().epsilon / std::abs(factor);
    for (std::size_t j = 0; j < x.size(); ++j) {
      if (!std::isfinite(gradient_[j]) || std::abs(unscaled[j] - gradient_[j]) <= tolerance) continue;
      const std::string how = message("with that multiplied by ", number_text(factor));
      const double expected = gradient_[j] * factor;
      if (same(gradient_, got) && same(gradient_, tape_.gradient(random_upstream(probe_, random_))) &&
          same(gradient_, tape_.gradient(times(upstream_, 3)))) {
        nonlinear(how, j, expected, got[j],
                  Pattern{PatternKind::upstream_ignored,
                          "The upstream gradient is ignored: the result is the same whatever it is."});
      }
      if (factor == -1 && same(gradient_, got)) {
        nonlinear(how, j, expected, got[j],
                  Pattern{PatternKind::upstream_sign, "The sign of the upstream gradient is lost."});
      }
      if (std::abs(factor) > 1 && same(got, tape_.gradient(times(upstream_, 4 * factor)))) {
        nonlinear(
            how, j, expected, got[j],
            Pattern{PatternKind::clipped, "The gradient is clipped: a larger upstream gradient no longer changes it."});
      }
      nonlinear(how, j, expected, got[j]);
    }
  }
  const Vector other = random_upstream(probe_, random_);
  const Vector expected = plus(gradient_, tape_.gradient(other));
  const Vector got = tape_.gradient(plus(upstream_, other));
  // The two gradients may cancel, which would make the tolerance too tight. So the error of the sum is added to a
  // gradient of the usual size, and compared with that.
  const Vector shifted = plus(gradient_, plus(got, times(expected, -1)));
  if (const auto j = difference(gradient_, shifted, x, upstream_); j && std::isfinite(expected[*j])) {
    nonlinear("for the sum of two", *j, expected[*j], got[*j]);
  }
}

void Guards::expect_same(const Variation& variation, const Vector& x, const Vector& upstream, const std::string& how) {
  try {
    compare_varied(variation, x, upstream, how);
  } catch (Fault& fault) {
    fault.condition = {name_of(variation.inputs), name_of(variation.upstream)};
    for (std::size_t k = 0; k < variation.needed.size(); ++k) {
      if (variation.needed[k]) fault.condition.needed.push_back(probe_.inputs()[k].position);
    }
    throw;
  }
}

void Guards::compare_varied(const Variation& variation, const Vector& x, const Vector& upstream,
                            const std::string& how) {
  const std::optional<Tape> elsewhere = x == probe_.point() ? std::nullopt : probe_.record(x);
  const Tape* plain = x == probe_.point() ? &tape_ : elsewhere ? &*elsewhere : nullptr;
  if (plain == nullptr || !std::ranges::all_of(plain->value(), [](double each) { return std::isfinite(each); })) return;
  Vector expected;
  try {
    expected = plain == &tape_ && upstream == upstream_ ? gradient_ : plain->gradient(upstream);
  } catch (const Fault& fault) {
    // Repeated rows make a matrix singular. If the backward refuses such a point anyway, the variation is not to blame.
    if (plain != &tape_ && fault.kind == FaultKind::error) return;
    throw;
  }
  const std::optional<Tape> varied = naming_condition(how, [&] { return probe_.record(x, variation); });
  if (!varied)
    report_fault(FaultKind::inconsistent, "forward", how, ", the forward refuses inputs that it otherwise takes.");
  // Loose, since another layout may sum in another order, and the forward's noise has not been measured.
  const double tolerance = std::sqrt(probe_.precision().rtol) * largest_of(plain->value()) +
                           probe_.precision().accumulated_roundings * probe_.precision().epsilon * largest_of(x);
  for (std::size_t i = 0; i < upstream.size(); ++i) {
    if (std::abs(varied->value()[i] - plain->value()[i]) <= tolerance) continue;
    report_fault(FaultKind::inconsistent, "forward", how, ", ", probe_.output_at(i).element_name(i), " is ",
                 number_text(varied->value()[i]), " and not ", number_text(plain->value()[i]), '.');
  }

  Vector got = naming_condition(how, [&] { return varied->gradient(upstream); });
  const std::vector<Segment>& inputs = probe_.inputs();
  if (variation.partial != nullptr) expected = plus(expected, probe_.restricted(*variation.partial));
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const bool repeated = variation.same_tensor && variation.same_tensor->second == k;
    for (std::size_t j = inputs[k].offset; j < inputs[k].end(); ++j) {
      if (repeated) got[j - inputs[k].offset + inputs[variation.same_tensor->first].offset] -= expected[j];
      if (repeated || (!variation.needed.empty() && !variation.needed[k])) got[j] = expected[j];
    }
  }
  if (variation.same_tensor && !std::ranges::all_of(expected, [](double each) { return std::isfinite(each); })) return;
  if (const auto j = difference(expected, got, x, upstream)) {
    report_fault(FaultKind::inconsistent, "gradient of " + probe_.input_at(*j).name, how, ", ",
                 values_text(*j, expected[*j], got[*j]));
  }
}

void Guards::check_layouts() {
  const Vector& x = probe_.point();
  for (const Layout layout : {Layout::transposed, Layout::spaced, Layout::reversed}) {
    const std::string name = name_of(layout);
    expect_same({.inputs = layout}, x, upstream_, message("When the inputs are ", name, " views"));
    expect_same({.upstream = layout}, x, upstream_, message("When the upstream gradient is a ", name, " view"));
  }
  expect_same({.upstream = Layout::broadcast}, x, constant_along_first_dim(upstream_, probe_.outputs()),
              "When the upstream gradient is a broadcast view");
  const Vector repeated = constant_along_first_dim(x, probe_.inputs());
  if (in_domain(probe_, repeated))
    expect_same({.inputs = Layout::broadcast}, repeated, upstream_, "When the inputs are broadcast views");
}

void Guards::check_repeated_tensor() {
  const std::vector<Segment>& inputs = probe_.inputs();
  for (std::size_t second = 1; second < inputs.size(); ++second) {
    const Segment& first = inputs[second - 1];
    if (first.shape != inputs[second].shape || first.dtype != inputs[second].dtype) continue;
    Vector x = probe_.point();
    std::ranges::copy(first.of(probe_.point()), x.begin() + static_cast<std::ptrdiff_t>(inputs[second].offset));
    if (!in_domain(probe_, x)) continue;
    expect_same({.same_tensor = std::pair{second - 1, second}}, x, upstream_,
                message("When ", first.name, " and ", inputs[second].name, " are one tensor"));
  }
}

void Guards::check_variations() {
  if (probe_.guards().subsets) check_subsets();
  if (probe_.guards().views && probe_.problem().sees_strides) check_layouts();
  if (probe_.guards().repeated_tensor) check_repeated_tensor();
  if (probe_.guards().memory_reuse) check_memory_reuse();
}

void Guards::check_subsets() {
  const Vector& x = probe_.point();
  const std::size_t count = probe_.inputs().size();
  const bool exhaustive = count <= max_inputs_for_all_subsets;
  const std::size_t subsets = exhaustive ? (std::size_t{1} << count) - 2 : max_subsets;
  for (std::size_t subset = 1; subset <= subsets; ++subset) {
    std::vector<bool> needed(count);
    std::vector<std::string> names;
    const std::size_t always_chosen = subset % count;
    for (std::size_t k = 0; k < count; ++k) {
      needed[k] = exhaustive ? (subset >> k & 1) != 0 : k == always_chosen || random_.below(3) == 0;
      if (needed[k]) names.push_back(probe_.inputs()[k].name);
    }
    expect_same({.needed = needed}, x, upstream_, message("When only the gradients of ", names, " are needed"));
  }
}

void Guards::check_memory_reuse() {
  const Vector& x = probe_.point();
  expect_same({.recyclable = true}, x, upstream_, "When its inputs and upstream gradient may be recycled");
  Vector partial(x.size());
  for (const Segment& input : probe_.inputs()) {
    const double size = largest_of(input.of(gradient_));
    for (std::size_t j = input.offset; j < input.end(); ++j)
      partial[j] = rounded(size * between(random_, 0.5, 1), input.dtype);
  }
  expect_same({.partial = &partial}, x, upstream_, "When there is a partial gradient to add to");
}

void Guards::check_threads() {
  if (!probe_.guards().threads) return;
  const Vector& x = probe_.point();
  const Vector threaded = [&] {
    const ThreadedScope threaded_scope;
    return record_at_point(probe_).gradient(upstream_);
  }();
  if (const auto j = difference(gradient_, threaded, x, upstream_)) {
    report_fault(FaultKind::inconsistent, "gradient of " + probe_.input_at(*j).name,
                 "When its loops are split among threads, ", values_text(*j, gradient_[*j], threaded[*j]));
  }
}

void Guards::check_leaks() {
  if (!probe_.guards().leaks || !probe_.guards().memory) return;
  // A cache fills once. A leak grows with every call.
  constexpr int rounds = 3;
  for (const bool with_backward : {false, true}) {
    int64_t min_growth = INT64_MAX;
    for (int round = 0; round < rounds; ++round) {
      const int64_t before = live_buffers();
      if (with_backward) {
        record_at_point(probe_).gradient(upstream_);
      } else {
        record_at_point(probe_);
      }
      min_growth = std::min(min_growth, live_buffers() - before);
    }
    const char* phase = with_backward ? "backward" : "forward";
    if (min_growth > 0)
      report_fault(FaultKind::leak, phase, "Each call of the ", phase, " leaves ", min_growth,
                   min_growth == 1 ? " tensor" : " tensors", " that nothing releases.");
  }
}

void Guards::check_recorded_backward(bool at_kink) {
  const Vector recorded = record_at_point(probe_, {.create_graph = true}).gradient(upstream_);
  std::optional<std::size_t> j = at_kink ? std::nullopt : difference(gradient_, recorded, probe_.point(), upstream_);
  const bool may_be_nan = at_kink && !probe_.problem().traits.conventions.nan_at_kink.empty();
  for (std::size_t each = 0; each < recorded.size() && !j && !may_be_nan; ++each) {
    if (std::isfinite(gradient_[each]) && !std::isfinite(recorded[each])) j = each;
  }
  if (j) {
    report_fault(
        FaultKind::inconsistent, "gradient of " + probe_.input_at(*j).name,
        "The differentiable backward disagrees with the fast one: ", values_text(*j, gradient_[*j], recorded[*j]));
  }
}

void Guards::check_against(const Problem& in_float64) {
  Probe wide(in_float64);
  if (wide.skip_reason() || wide.value().size() != upstream_.size()) return;
  std::string text;
  for (int trial = 0; trial < float32_trials; ++trial) {
    const Vector x = trial == 0 ? probe_.point() : perturbed(probe_, probe_.point(), float32_trial_distance, random_);
    const std::optional<Tape> narrow_tape = probe_.record(x);
    const std::optional<Tape> wide_tape = wide.record(x);
    if (!narrow_tape || !wide_tape) return;
    const Vector got = narrow_tape->gradient(upstream_);
    const Vector expected = wide_tape->gradient(upstream_);
    const std::optional<std::size_t> j = difference(expected, got, x, upstream_);
    if (!j) return;
    if (trial == 0) text = values_text(*j, expected[*j], got[*j]);
  }
  report_fault(FaultKind::inconsistent, float32_subject, "float32 disagrees with float64 on the same inputs: ", text);
}

}  // namespace backplane::gradcheck
