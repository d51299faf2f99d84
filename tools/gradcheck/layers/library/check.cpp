// Every check of one point, at the caller's own inputs.
#include <algorithm>

#include "explain/illustrate.hpp"
#include "explain/patterns.hpp"
#include "hints/signatures.hpp"
#include "library/closures.hpp"
#include "library/results.hpp"
#include "library/scope.hpp"
#include "library/subject_domains.hpp"
#include "point/check_point.hpp"

namespace backplane::gradcheck {
namespace {

/// Adds the evidence, and a pattern if one holds at this point.
void explain(Fault& fault, const Problem& problem, uint64_t seed) {
  fault.message += message(" The seed is ", seed, '.');
  illustrate(fault, problem, "", seed);
  if (fault.kind != FaultKind::mismatch || !fault.entry || fault.order != 1 || fault.pattern) return;
  if (const std::optional<JacobianPair> pair = JacobianPair::of(problem))
    fault.pattern = jacobian_pattern({*pair}, problem.inputs[fault.entry->input].name, fault);
}

void check_and_explain(const Problem& problem, const Options& options, OperatorResult& result) {
  Statistics statistics;
  PointResult point = check_point(problem, {.second_order = options.second_order}, options.seed, statistics);
  statistics.conclude(result.summary, point.has_failed(), Points::one);
  std::vector<std::string>& notes = result.summary.notes;
  if (point.skip_reason && !point.has_failed()) {
    result.summary.verdict = Verdict::undecided;
    notes.insert(notes.begin(), "Nothing could be compared: " + point.skip_reason->text + ".");
    result.counts.dropped = 1;
  } else {
    result.counts = {.cases = 1, .failed = point.has_failed() ? 1 : 0, .largest_size = largest_size_in(problem)};
  }
  for (std::string& note : notes_on(problem.traits.conventions)) notes.push_back(std::move(note));
  for (Fault& fault : point.faults)
    (fault.is_warning ? result.warnings : result.findings).push_back({std::move(fault)});
  for (OperatorFinding& finding : result.findings) explain(finding.fault, problem, options.seed);
  for (OperatorFinding& warning : result.warnings) explain(warning.fault, problem, options.seed);
}

Result check_problem(const Problem& problem, const Options& options) {
  OperatorResult result;
  result.name = "function";
  CheckScope(options).run(result, [&] { check_and_explain(problem, options, result); });
  return to_result(std::move(result), options, [&](const OperatorFinding& /*finding*/) {
    std::vector<Tensor> inputs;
    std::ranges::transform(problem.inputs, std::back_inserter(inputs), &Input::value);
    return inputs;
  });
}

/// Without hints, inputs outside the ranges are no error, but leave nothing to compare.
Problem problem_at_example(const Subject& subject, const Options& options) {
  Call call = call_from_example(subject.op, subject.example);
  call.traits = traits_from(options);
  if (!options.hints.empty()) {
    Options as_given = options;
    as_given.infer = {};
    apply_domain(call, domains_for(subject, as_given).front());
    return problem_of(std::move(call));
  }
  Problem problem = problem_of(std::move(call));
  require_valid_for_inputs(options, problem.inputs.size());
  for (std::size_t i = 0; i < options.ranges.size(); ++i) problem.inputs[i].ranges = {options.ranges[i]};
  return problem;
}

}  // namespace

Result detail::check_tensors(const TensorFunction& function, const std::vector<Tensor>& inputs,
                             const Options& options) {
  if (!options.hints.empty()) {
    const Subject subject = subject_from(function, inputs, options);
    return check_problem(problem_at_example(subject, options), options);
  }
  require(std::ranges::all_of(inputs, &Tensor::defined), "gradcheck: an input is an undefined tensor");
  require_valid_for_inputs(options, inputs.size());
  const bool some_chosen = std::ranges::any_of(inputs, [](const Tensor& input) { return input.requires_grad(); });
  Problem problem;
  problem.traits = traits_from(options);
  problem.function = [&](const std::vector<Tensor>& arguments, Ownership /*ownership*/) { return function(arguments); };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    problem.inputs.push_back({input_name(options, i, input),
                              input.detach().clone(),
                              some_chosen ? input.requires_grad() : can_have_gradient(input.dtype()),
                              {i < options.ranges.size() ? options.ranges[i] : Range{}}});
  }
  return check_problem(problem, options);
}

Result detail::check_tensors(const SingleFunction& function, const std::vector<Tensor>& inputs,
                             const Options& options) {
  return check_tensors(
      TensorFunction([&](const std::vector<Tensor>& arguments) { return std::vector{function(arguments)}; }), inputs,
      options);
}

Result check(const std::function<double(std::span<const double>)>& value,
             const std::function<void(std::span<const double>, std::span<double>)>& gradient, std::span<const double> x,
             const Options& options) {
  // A single point can have a range for each element of one input, which a hint cannot.
  const bool has_own_ranges = options.hints.empty() && options.ranges.size() > 1 && options.ranges.size() == x.size();
  Options whole = options;
  if (has_own_ranges) {
    require_valid_for_inputs(options, x.size());
    whole.ranges.clear();
  }
  const VjpFunction function = as_vjp(value, gradient);
  const Subject subject = subject_from_pair(function, x, whole);
  Problem problem = problem_at_example(subject, whole);
  if (has_own_ranges) problem.inputs[0].ranges = options.ranges;
  problem.output_names = {"the value"};
  return check_problem(problem, options);
}

Result check(const VjpFunction& function, const std::vector<std::vector<double>>& x, const Options& options) {
  const Subject subject = subject_from(function, x, options);
  return check_problem(problem_at_example(subject, options), options);
}

Result check(const JacobianFunction& function, const std::vector<std::vector<double>>& x, const Options& options) {
  const Subject subject = subject_from(function, x, options);
  return check_problem(problem_at_example(subject, options), options);
}

}  // namespace backplane::gradcheck
