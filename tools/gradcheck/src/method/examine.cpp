#include "method/examine.hpp"

#include <algorithm>

#include "method/confirm.hpp"
#include "method/guarded_memory.hpp"
#include "method/guards.hpp"
#include "method/locate.hpp"
#include "method/special_point.hpp"

namespace backplane::gradcheck {
namespace {

constexpr std::size_t most_for_whole_jacobian = 64;

void count_columns(const Probe& probe, const Jacobians& jacobians, Tally& tally) {
  for (std::size_t column = 0; column < jacobians.coordinates.size(); ++column) {
    Tally::Columns& counts = tally.of(probe.input_at(jacobians.coordinates[column]).name);
    bool resolved = false;
    bool open = false;
    for (std::size_t row = 0; row < jacobians.outputs.size(); ++row) {
      const Judgement& entry = jacobians.at(row, column);
      resolved = resolved || entry.outcome == Outcome::resolved;
      open = open || entry.outcome == Outcome::unjudged || entry.outcome == Outcome::suspect;
      tally.unjudged += entry.outcome == Outcome::unjudged ? 1 : 0;
      if (entry.outcome == Outcome::resolved)
        counts.sensitivity = std::min(counts.sensitivity, entry.tolerance / entry.magnitude());
    }
    ++(resolved ? counts.resolved : open ? counts.unresolved : counts.zero);
  }
}

/// Throws for the worst of the suspect entries that is wrong all around the point as well.
void confirm_suspects(Probe& probe, const Jacobians& jacobians, Generator& random) {
  constexpr std::size_t most_tried = 4;
  std::vector<std::size_t> suspects;
  for (std::size_t k = 0; k < jacobians.entries.size(); ++k) {
    if (jacobians.entries[k].outcome == Outcome::suspect) suspects.push_back(k);
  }
  // A NaN spreads to entries that should be 0, so among NaNs the largest slope is the likeliest source.
  const auto rank = [&](std::size_t k) {
    const Judgement& entry = jacobians.entries[k];
    if (!std::isfinite(entry.backward)) return std::pair{infinity, std::abs(entry.estimate.value)};
    return std::pair{std::min(std::abs(entry.discrepancy()) / entry.tolerance, 1e3), std::abs(entry.discrepancy())};
  };
  std::ranges::stable_sort(suspects, std::greater<>(), rank);
  suspects.resize(std::min(suspects.size(), most_tried));
  for (const std::size_t k : suspects) {
    const std::size_t output = jacobians.outputs[k / jacobians.coordinates.size()];
    const std::size_t coordinate = jacobians.coordinates[k % jacobians.coordinates.size()];
    if (is_wrong_nearby(probe, output, coordinate, jacobians.entries[k], random))
      accuse(probe, "mismatch", output, coordinate, jacobians.entries[k]);
  }
}

/// Returns whether the function is smooth at the point, as far as it was seen.
bool judge(Probe& probe, const Jacobians& jacobians, bool judge_kinks, Generator& random, Tally& tally) {
  count_columns(probe, jacobians, tally);
  confirm_suspects(probe, jacobians, random);
  const auto any = [&](Outcome outcome) {
    return std::ranges::count(jacobians.entries, outcome, &Judgement::outcome) > 0;
  };
  // In float32 a large random input has some equal values, which make it no more special than a small one.
  const bool special =
      (is_small(probe) || any(Outcome::suspect)) && std::ranges::count(exact_coordinates(probe.point()), true) > 0;
  int64_t kinks = 0;
  try {
    if (special || any(Outcome::kink)) kinks = judge_special_point(probe, jacobians, judge_kinks, random);
  } catch (Fault& fault) {
    if (fault.finding.entry) {
      fault.finding.pattern = special_point_pattern;
      fault.finding.explanation = "The gradient is wrong at this very point, and right around it.";
    }
    throw;
  }
  tally.kinks += kinks;
  return kinks == 0 && !any(Outcome::kink) && !any(Outcome::unjudged);
}

bool compare_derivatives(Probe& probe, bool judge_kinks, Generator& random, Tally& tally) {
  if (probe.value().empty()) return true;
  if (is_small(probe)) {
    return judge(probe, compare_jacobians(probe, indices(0, probe.value().size()), indices(0, probe.point().size())),
                 judge_kinks, random, tally);
  }
  bool smooth = true;
  for (const Segment& input : probe.inputs()) {
    if (input.count == 0) continue;
    for (const Position& position : entries_to_judge(probe, input, random)) {
      smooth &=
          judge(probe, compare_jacobians(probe, {position.output}, {position.coordinate}), judge_kinks, random, tally);
    }
  }
  return smooth;
}

/// With no outputs there is nothing to differentiate, but the gradients must still be written, as zeros.
void require_zero_gradient(Probe& probe) {
  const Vector gradient = record_at_point(probe).gradient({});
  for (std::size_t j = 0; j < gradient.size(); ++j) {
    if (gradient[j] == 0) continue;
    report("mismatch", "gradient of " + probe.input_at(j).name, "The outputs are empty, but the gradient of ",
           probe.input_at(j).element_name(j), " is ", gradient[j], " and not 0.");
  }
}

void check_second_order(const Problem& problem, uint64_t seed, Generator& random, Tally& tally) {
  const Problem second = gradient_problem(problem, seed);
  Tally second_tally;
  try {
    Probe probe(second);
    if (!probe.obstacle().empty()) return;
    compare_derivatives(probe, /*judge_kinks=*/false, random, second_tally);
    tally.evaluations += probe.evaluations();
    tally.order = 2;
  } catch (Fault& fault) {
    fault.finding.order = 2;
    fault.finding.subject = "second derivative";
    throw;
  } catch (const FirstOrderOnly& stop) {
    tally.first_order_reason = stop.reason;
    tally.order = 1;
  }
}

void note_narrowed_output(const Probe& probe, Tally& tally) {
  const auto narrow = std::ranges::find(probe.outputs(), float32, &Segment::dtype);
  if (narrow != probe.outputs().end() && std::ranges::count(probe.inputs(), float32, &Segment::dtype) == 0)
    tally.narrowed_output = narrow->name;
}

void check_point(Probe& probe, const Scope& scope, uint64_t seed, Tally& tally) {
  note_narrowed_output(probe, tally);
  Generator random(seed);
  if (probe.value().empty()) require_zero_gradient(probe);
  Guards guards(probe, random);
  // First, since a backward that fails this has no one Jacobian to compare.
  if (scope.guards) guards.check_backward();
  const bool smooth = compare_derivatives(probe, /*judge_kinks=*/true, random, tally);
  tally.order = std::max(tally.order, 1);
  if (scope.guards) guards.check_variations();
  if (scope.guards && scope.process_wide_guards) guards.check_process_wide();
  if (scope.in_float64 != nullptr && smooth) guards.check_against(*scope.in_float64);
  if (!scope.second_order || !probe.problem().claims_second_order) return;
  guards.check_recorded_backward(!smooth);
  if (smooth && tally.first_order_reason.empty()) check_second_order(probe.problem(), seed, random, tally);
}

}  // namespace

bool is_small(const Probe& probe) {
  return std::max(probe.point().size(), probe.value().size()) <= most_for_whole_jacobian;
}

Examination examine(const Problem& problem, const Scope& scope, uint64_t seed, Tally& tally) {
  Examination examination;
  std::optional<Probe> probe;
  // Whatever an earlier point damaged has been reported.
  take_overrun(Buffers::freed_and_live);
  try {
    probe.emplace(problem);
    examination.obstacle = probe->value().size() > scope.most_outputs ? "the outputs are too large" : probe->obstacle();
    if (examination.obstacle.empty()) check_point(*probe, scope, seed, tally);
  } catch (Fault& fault) {
    examination.finding = std::move(fault.finding);
  } catch (const FirstOrderOnly& stop) {
    // The function takes a gradient itself, and that is what cannot be differentiated.
    examination.finding.emplace().kind = "error";
    examination.finding->subject = "backward";
    examination.finding->message = stop.reason;
  }
  if (probe) tally.evaluations += probe->evaluations();
  return examination;
}

Problem gradient_problem(const Problem& problem, uint64_t seed) {
  const Probe probe(problem);
  Generator random(seed);
  const Vector upstream = random_upstream(probe, random);
  Problem second;
  second.inputs = problem.inputs;
  for (const Segment& output : probe.outputs()) {
    second.inputs.push_back(
        {probe.outputs().size() == 1 ? "upstream" : "upstream of " + output.name, output.tensor_from(upstream), true});
  }
  for (const Segment& input : probe.inputs()) second.output_names.push_back("the gradient of " + input.name);

  second.function = [function = problem.function, count = problem.inputs.size(), varied = probe.inputs(),
                     judged = probe.outputs()](const std::vector<Tensor>& all, Lending /*lending*/) {
    // Unrecorded, this gives the fast backward's values; recorded, the differentiable one's.
    const bool differentiable = is_recording();
    const GradMode recorded(true);
    std::vector<Tensor> arguments(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(count));
    std::vector<Tensor> leaves;
    leaves.reserve(varied.size());
    for (const Segment& input : varied) leaves.push_back(arguments[input.position].requires_grad(true));
    const std::vector<Tensor> outputs = function(arguments, Lending::borrowed);
    std::vector<Tensor> roots;
    std::vector<Tensor> seeds;
    for (std::size_t i = 0; i < judged.size(); ++i) {
      if (!outputs.at(judged[i].position).requires_grad()) continue;
      roots.push_back(outputs[judged[i].position]);
      seeds.push_back(all[count + i]);
    }
    return grad(roots, leaves, seeds, {.create_graph = differentiable, .allow_unused = true});
  };
  return second;
}

void Tally::conclude(Result& result) const {
  result.order = order;
  result.kinks = kinks;
  result.unjudged = unjudged;
  result.evaluations = evaluations;
  if (!result.findings.empty()) {
    result.verdict = Verdict::fail;
    return;
  }
  result.verdict = inputs_.empty() ? Verdict::undecided : Verdict::pass;
  for (const auto& [name, columns] : inputs_) {
    if (columns.resolved > 0) result.sensitivity = std::max(result.sensitivity.value_or(0), columns.sensitivity);
    if (columns.is_decided()) continue;
    result.verdict = Verdict::undecided;
    result.notes.push_back(
        message("The gradient of ", name,
                " could not be compared: the forward is too noisy, or has no derivative, at every point tried."));
  }
  if (!narrowed_output.empty()) {
    result.notes.push_back(
        message("For float64 inputs, ", narrowed_output, " was float32, and was checked to that precision."));
  }
  if (!first_order_reason.empty())
    result.notes.push_back("Second derivatives were not checked: " + first_order_reason + ".");
}

}  // namespace backplane::gradcheck
