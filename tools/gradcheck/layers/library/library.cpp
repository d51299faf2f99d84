// The public interface: every check of one point, at a host's own inputs.
#include <algorithm>
#include <backplane/gradcheck.hpp>

#include "explain/illustrate.hpp"
#include "explain/patterns.hpp"
#include "point/check_point.hpp"
#include "probe/contract_checks.hpp"
#include "probe/guarded_memory.hpp"
#include "probe/text.hpp"

namespace backplane::gradcheck {
namespace {

struct Callbacks {
  const std::function<double(std::span<const double>)>& value;
  const std::function<void(std::span<const double>, std::span<double>)>& gradient;
};

/// A pair of callbacks as an operator. An operator takes only plain arguments, so they come by their address.
struct CallbackPair : Function<CallbackPair> {
  static constexpr auto signature = "callbacks(Tensor x, int address) -> Tensor";

  static const Callbacks& at(int64_t address) {
    return *reinterpret_cast<const Callbacks*>(address);  // NOLINT(performance-no-int-to-ptr)
  }
  static std::span<const double> elements(const Tensor& x) {
    return {x.data<double>(), static_cast<std::size_t>(x.numel())};
  }

  static Tensor forward(Context& ctx, const Tensor& x, int64_t address) {
    ctx.save(x);
    return scalar(at(address).value(elements(x)));
  }
  static Tensor backward(const Context& ctx, const Tensor& grad, int64_t address) {
    Tensor result = empty_like(ctx.saved(0));
    const std::span<double> gradient(result.mutable_data<double>(), static_cast<std::size_t>(result.numel()));
    at(address).gradient(elements(ctx.saved(0)), gradient);
    // An element that was left unwritten must reach the guards untouched.
    for (double& each : gradient) each = std::isnan(each) ? each : each * grad.item();
    return result;
  }
};

void require_valid(const Range& range) {
  require(range.low < range.high, "gradcheck: the range [", range.low, ", ", range.high, "] is empty");
}

Finding to_finding(Fault fault) {
  return {.kind = std::string(name_of(fault.kind)),
          .subject = std::move(fault.subject),
          .message = std::move(fault.message),
          .pattern = fault.pattern ? std::string(name_of(fault.pattern->kind)) : "",
          .explanation = fault.pattern ? fault.pattern->explanation : "",
          .details = std::move(fault.details),
          .order = fault.order,
          .entry = fault.entry,
          .evidence = std::move(fault.evidence)};
}

/// Adds the evidence, and a pattern if one holds at this point.
void explain(Fault& fault, const Problem& problem, uint64_t seed) {
  fault.message += message(" The seed is ", seed, '.');
  illustrate(fault, problem, "", seed);
  if (fault.kind != FaultKind::mismatch || !fault.entry || fault.order != 1 || fault.pattern) return;
  if (const std::optional<JacobianPair> pair = JacobianPair::of(problem))
    fault.pattern = jacobian_pattern({*pair}, problem.inputs[fault.entry->input].name);
}

Result check_problem(const Problem& problem, const Options& options) {
  const AllCallsChecked checked;
  std::optional<GuardedMemory> guarded;
  if (options.process_wide_guards) guarded.emplace();
  Summary summary;
  PointResult point;
  try {
    Statistics statistics;
    point =
        check_point(problem, {.process_wide_guards = options.process_wide_guards, .second_order = options.second_order},
                    options.seed, statistics);
    if (point.skip_reason) summary.notes.push_back("Nothing could be compared: " + point.skip_reason->text + ".");
    statistics.conclude(summary, point.finding.has_value());
    if (point.finding) explain(*point.finding, problem, options.seed);
  } catch (const std::exception& error) {
    if (kind_of(error) != ErrorKind::out_of_memory) throw;
    // The verdict stays undecided, unless a fault had been found already.
    summary.notes.push_back(note_on_abort(error));
  }
  return {.verdict = summary.verdict,
          .findings = point.finding ? std::vector{to_finding(std::move(*point.finding))} : std::vector<Finding>{},
          .notes = std::move(summary.notes),
          .sensitivity = summary.sensitivity,
          .order = summary.order,
          .kinks = summary.kinks,
          .unjudged = summary.unjudged,
          .evaluations = summary.evaluations};
}

}  // namespace

Result check(const TensorFunction& function, const std::vector<Tensor>& inputs, const Options& options) {
  require(std::ranges::all_of(inputs, &Tensor::defined), "gradcheck: an input is an undefined tensor");
  require(options.ranges.size() <= inputs.size(), "gradcheck: there are ", options.ranges.size(), " ranges for ",
          inputs.size(), " inputs");
  std::ranges::for_each(options.ranges, require_valid);
  const bool some_chosen = std::ranges::any_of(inputs, [](const Tensor& input) { return input.requires_grad(); });
  Problem problem;
  problem.function = [&](const std::vector<Tensor>& arguments, Ownership /*ownership*/) { return function(arguments); };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    problem.inputs.push_back({input.name().empty() ? message("input", i) : input.name(),
                              input.detach().clone(),
                              some_chosen ? input.requires_grad() : can_have_gradient(input.dtype()),
                              {i < options.ranges.size() ? options.ranges[i] : Range{}}});
  }
  return check_problem(problem, options);
}

Result check(const std::function<Tensor(const std::vector<Tensor>&)>& function, const std::vector<Tensor>& inputs,
             const Options& options) {
  return check(TensorFunction([&](const std::vector<Tensor>& arguments) { return std::vector{function(arguments)}; }),
               inputs, options);
}

Result check(const std::function<double(std::span<const double>)>& value,
             const std::function<void(std::span<const double>, std::span<double>)>& gradient, std::span<const double> x,
             const Options& options) {
  require(options.ranges.size() <= 1 || options.ranges.size() == x.size(), "gradcheck: there are ",
          options.ranges.size(), " ranges for ", x.size(), " values");
  std::ranges::for_each(options.ranges, require_valid);
  const Callbacks callbacks{value, gradient};
  Problem problem;
  problem.function = [&](const std::vector<Tensor>& arguments, Ownership /*ownership*/) {
    return std::vector{CallbackPair::apply(arguments[0], reinterpret_cast<int64_t>(&callbacks))};
  };
  problem.inputs.push_back(
      {"x", tensor(Vector(x.begin(), x.end())), true, options.ranges.empty() ? std::vector{Range{}} : options.ranges});
  problem.output_names = {"the value"};
  problem.sees_strides = false;
  problem.claims_second_order = false;
  return check_problem(problem, options);
}

std::string to_string(const Result& result) {
  std::string text(to_string(result.verdict));
  if (result.sensitivity) text += ", to " + number_text(*result.sensitivity, 1);
  if (result.kinks > 0) text += message(", with ", result.kinks, result.kinks == 1 ? " kink" : " kinks");
  text += '\n';
  for (const Finding& finding : result.findings) {
    for (const std::string& line : finding.details) text += "  " + line + '\n';
    text += "  " + finding.message + '\n';
    if (!finding.explanation.empty()) text += "  " + finding.explanation + '\n';
  }
  for (const std::string& note : result.notes) text += "  " + note + '\n';
  return text;
}

}  // namespace backplane::gradcheck
