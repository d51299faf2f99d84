// The public interface: the method, at a host's own inputs.
#include <algorithm>
#include <backplane/gradcheck.hpp>

#include "explain/illustrate.hpp"
#include "explain/patterns.hpp"
#include "method/examine.hpp"
#include "method/guarded_memory.hpp"
#include "method/text.hpp"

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

Result check_problem(const Problem& problem, const Options& options) {
  std::optional<GuardedMemory> guarded;
  if (options.process_wide_guards) guarded.emplace();
  Result result;
  Tally tally;
  const Scope scope{.process_wide_guards = options.process_wide_guards, .second_order = options.second_order};
  Examination examination = examine(problem, scope, options.seed, tally);
  if (!examination.obstacle.empty()) result.notes.push_back("Nothing could be compared: " + examination.obstacle + ".");
  if (examination.finding) {
    Finding& finding = result.findings.emplace_back(std::move(*examination.finding));
    finding.message += message(" The seed is ", options.seed, '.');
    illustrate(finding, problem, "", options.seed);
    const bool has_pattern =
        finding.kind == "mismatch" && finding.entry && finding.order == 1 && finding.pattern.empty();
    if (const std::optional<Specimen> specimen = has_pattern ? Specimen::of(problem) : std::nullopt) {
      const Pattern pattern =
          jacobian_pattern({*specimen}, problem.inputs[finding.entry->input].name).value_or(Pattern{});
      finding.pattern = pattern.name;
      finding.explanation = pattern.explanation;
    }
  }
  tally.conclude(result);
  return result;
}

}  // namespace

Result check(const TensorFunction& function, const std::vector<Tensor>& inputs, const Options& options) {
  require(std::ranges::all_of(inputs, &Tensor::defined), "gradcheck: an input is an undefined tensor");
  require(options.ranges.size() <= inputs.size(), "gradcheck: there are ", options.ranges.size(), " ranges for ",
          inputs.size(), " inputs");
  std::ranges::for_each(options.ranges, require_valid);
  const bool some_chosen = std::ranges::any_of(inputs, [](const Tensor& input) { return input.requires_grad(); });
  Problem problem;
  problem.function = [&](const std::vector<Tensor>& arguments, Lending /*lending*/) { return function(arguments); };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    problem.inputs.push_back({input.name().empty() ? message("input", i) : input.name(),
                              input.detach().clone(),
                              some_chosen ? input.requires_grad() : is_floating(input.dtype()),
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
  problem.function = [&](const std::vector<Tensor>& arguments, Lending /*lending*/) {
    return std::vector{CallbackPair::apply(arguments[0], reinterpret_cast<int64_t>(&callbacks))};
  };
  problem.inputs.push_back(
      {"x", tensor(Vector(x.begin(), x.end())), true, options.ranges.empty() ? std::vector{Range{}} : options.ranges});
  problem.output_names = {"the value"};
  problem.sees_strides = false;
  problem.claims_second_order = false;
  return check_problem(problem, options);
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array<std::string_view, 4> names{"pass", "fail", "undecided", "skipped"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::string to_string(const Result& result) {
  std::string text(to_string(result.verdict));
  if (result.sensitivity) text += ", to " + number_text(*result.sensitivity, 1);
  if (result.kinks > 0) text += message(", with ", result.kinks, result.kinks == 1 ? " kink" : " kinks");
  text += '\n';
  for (const Finding& finding : result.findings) text += finding_text(finding);
  for (const std::string& note : result.notes) text += "  " + note + '\n';
  return text;
}

}  // namespace backplane::gradcheck
