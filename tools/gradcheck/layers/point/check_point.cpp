#include "point/check_point.hpp"

#include <algorithm>

#include "differences/confirm.hpp"
#include "differences/locate.hpp"
#include "differences/special_point.hpp"
#include "point/guards.hpp"
#include "probe/guarded_memory.hpp"

namespace backplane::gradcheck {
namespace {

/// A whole Jacobian costs a backward for each row and a ladder for each column.
constexpr std::size_t max_size_for_whole_jacobian = 64;
/// Confirming an entry costs several ladders, and a real fault is among the worst few.
constexpr std::size_t max_suspects_confirmed = 4;
/// Entries that are off by more tolerances than this are equally sure, and are ranked by their absolute error.
constexpr double certain_disagreement = 1e3;

void count_columns(const Probe& probe, const Jacobians& jacobians, Statistics& statistics) {
  for (std::size_t column = 0; column < jacobians.coordinates.size(); ++column) {
    Statistics::Columns& counts = statistics.of(probe.input_at(jacobians.coordinates[column]).name);
    bool resolved = false;
    bool open = false;
    for (std::size_t row = 0; row < jacobians.outputs.size(); ++row) {
      const Comparison& entry = jacobians.at(row, column);
      resolved = resolved || entry.outcome == Outcome::resolved;
      open = open || entry.outcome == Outcome::unjudged || entry.outcome == Outcome::suspect;
      statistics.unjudged += entry.outcome == Outcome::unjudged ? 1 : 0;
      if (entry.outcome == Outcome::resolved)
        counts.sensitivity = std::min(counts.sensitivity, entry.tolerance / entry.magnitude());
    }
    ++(resolved ? counts.resolved : open ? counts.unresolved : counts.zero);
  }
}

/// Throws a Fault for the worst suspect entry that is also wrong at points nearby.
void confirm_suspects(Probe& probe, const Jacobians& jacobians, Generator& random) {
  std::vector<std::size_t> suspects;
  for (std::size_t k = 0; k < jacobians.entries.size(); ++k) {
    if (jacobians.entries[k].outcome == Outcome::suspect) suspects.push_back(k);
  }
  // A NaN spreads to entries that should be 0, so among NaNs the largest slope is the likeliest source.
  const auto rank = [&](std::size_t k) {
    const Comparison& entry = jacobians.entries[k];
    if (!std::isfinite(entry.backward)) return std::pair{infinity, std::abs(entry.estimate.value)};
    return std::pair{std::min(std::abs(entry.discrepancy()) / entry.tolerance, certain_disagreement),
                     std::abs(entry.discrepancy())};
  };
  std::ranges::stable_sort(suspects, std::greater<>(), rank);
  suspects.resize(std::min(suspects.size(), max_suspects_confirmed));
  for (const std::size_t k : suspects) {
    const std::size_t output = jacobians.outputs[k / jacobians.coordinates.size()];
    const std::size_t coordinate = jacobians.coordinates[k % jacobians.coordinates.size()];
    if (is_wrong_nearby(probe, output, coordinate, jacobians.entries[k], random))
      report_mismatch(probe, FaultKind::mismatch, output, coordinate, jacobians.entries[k]);
  }
}

/// Returns whether the function is smooth at the point, as far as it was seen.
bool check_entries(Probe& probe, const Jacobians& jacobians, bool check_kinks, Generator& random,
                   Statistics& statistics) {
  count_columns(probe, jacobians, statistics);
  confirm_suspects(probe, jacobians, random);
  const auto any = [&](Outcome outcome) {
    return std::ranges::count(jacobians.entries, outcome, &Comparison::outcome) > 0;
  };
  // A large random float32 input has some equal values by chance, so it counts as special only if an entry is suspect.
  const bool special =
      (is_small(probe) || any(Outcome::suspect)) && std::ranges::count(exact_coordinates(probe.point()), true) > 0;
  int64_t kinks = 0;
  try {
    if (special || any(Outcome::kink)) kinks = check_special_point(probe, jacobians, check_kinks, random);
  } catch (Fault& fault) {
    if (fault.entry)
      fault.pattern =
          Pattern{PatternKind::special_point, "The gradient is wrong at this very point, and right around it."};
    throw;
  }
  statistics.kinks += kinks;
  return kinks == 0 && !any(Outcome::kink) && !any(Outcome::unjudged);
}

bool compare_derivatives(Probe& probe, bool check_kinks, Generator& random, Statistics& statistics) {
  if (probe.value().empty()) return true;
  if (is_small(probe)) {
    return check_entries(probe,
                         compare_jacobians(probe, indices(0, probe.value().size()), indices(0, probe.point().size())),
                         check_kinks, random, statistics);
  }
  bool smooth = true;
  for (const Segment& input : probe.inputs()) {
    if (input.count == 0) continue;
    for (const Position& position : entries_to_compare(probe, input, random)) {
      smooth &= check_entries(probe, compare_jacobians(probe, {position.output}, {position.coordinate}), check_kinks,
                              random, statistics);
    }
  }
  return smooth;
}

/// With no outputs there is nothing to differentiate, but the gradients must still be written, as zeros.
void require_zero_gradient(Probe& probe) {
  const Vector gradient = record_at_point(probe).gradient({});
  for (std::size_t j = 0; j < gradient.size(); ++j) {
    if (gradient[j] == 0) continue;
    report_fault(FaultKind::mismatch, "gradient of " + probe.input_at(j).name,
                 "The outputs are empty, but the gradient of ", probe.input_at(j).element_name(j), " is ", gradient[j],
                 " and not 0.");
  }
}

void check_second_order(const Problem& problem, uint64_t seed, Generator& random, Statistics& statistics) {
  const Problem second = gradient_problem(problem, seed);
  Statistics second_statistics;
  try {
    Probe probe(second);
    if (probe.skip_reason()) return;
    compare_derivatives(probe, /*check_kinks=*/false, random, second_statistics);
    statistics.evaluations += probe.evaluations();
    statistics.order = 2;
  } catch (Fault& fault) {
    fault.order = 2;
    fault.subject = "second derivative";
    throw;
  } catch (const FirstOrderOnly& stop) {
    statistics.first_order_reason = stop.reason;
    statistics.order = 1;
  }
}

void note_narrowed_output(const Probe& probe, Statistics& statistics) {
  const auto narrow = std::ranges::find(probe.outputs(), float32, &Segment::dtype);
  if (narrow != probe.outputs().end() && std::ranges::count(probe.inputs(), float32, &Segment::dtype) == 0)
    statistics.narrowed_output = narrow->name;
}

void run_checks(Probe& probe, const PointOptions& options, uint64_t seed, Statistics& statistics) {
  note_narrowed_output(probe, statistics);
  Generator random(seed);
  if (probe.value().empty()) require_zero_gradient(probe);
  Guards guards(probe, random);
  // This comes first, since a backward that is not repeatable or not linear has no Jacobian to compare.
  if (options.guards) guards.check_backward();
  const bool smooth = compare_derivatives(probe, /*check_kinks=*/true, random, statistics);
  statistics.order = std::max(statistics.order, 1);
  if (options.guards) guards.check_variations();
  if (options.guards && options.process_wide_guards) guards.check_process_wide();
  if (options.in_float64 != nullptr && smooth) guards.check_against(*options.in_float64);
  if (!options.second_order || !probe.problem().claims_second_order) return;
  guards.check_recorded_backward(!smooth);
  if (smooth && statistics.first_order_reason.empty()) check_second_order(probe.problem(), seed, random, statistics);
}

}  // namespace

bool is_small(const Probe& probe) {
  return std::max(probe.point().size(), probe.value().size()) <= max_size_for_whole_jacobian;
}

PointResult check_point(const Problem& problem, const PointOptions& options, uint64_t seed, Statistics& statistics) {
  PointResult result;
  std::optional<Probe> probe;
  // Discards overruns from earlier points, which have been reported.
  take_overrun(Buffers::freed_and_live);
  try {
    probe.emplace(problem);
    result.skip_reason = probe->value().size() > options.max_outputs
                             ? SkipReason{SkipReason::Kind::too_large, "the outputs are too large"}
                             : probe->skip_reason();
    if (!result.skip_reason) run_checks(*probe, options, seed, statistics);
  } catch (Fault& fault) {
    result.finding = std::move(fault);
  } catch (const FirstOrderOnly& stop) {
    // The function computes a gradient itself, with a backward that cannot be differentiated.
    result.finding = make_fault(FaultKind::error, "backward", stop.reason);
  }
  if (probe) statistics.evaluations += probe->evaluations();
  return result;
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
                     judged = probe.outputs()](const std::vector<Tensor>& all, Ownership /*ownership*/) {
    // Unrecorded, this gives the fast backward's values; recorded, the differentiable one's.
    const bool differentiable = is_recording();
    const GradMode recorded(true);
    std::vector<Tensor> arguments(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(count));
    std::vector<Tensor> leaves;
    leaves.reserve(varied.size());
    for (const Segment& input : varied)
      leaves.push_back(arguments[input.position] = as_variable(arguments[input.position]));
    const std::vector<Tensor> outputs = function(arguments, Ownership::borrowed);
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

void Statistics::conclude(Summary& result, bool has_failed) const {
  result.order = order;
  result.kinks = kinks;
  result.unjudged = unjudged;
  result.evaluations = evaluations;
  if (has_failed) {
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
