// Checks a function's gradient from the caller's own tests: `check` at the caller's inputs, and `search` around them
// too. Link backplane::gradcheck. docs/gradcheck-library.md has examples.
#pragma once

#include <backplane/ad/detail/declarations.hpp>
#include <backplane/core.hpp>
#include <backplane/gradcheck/hints.hpp>
#include <backplane/gradcheck/settings.hpp>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace backplane::gradcheck {

enum class Verdict { pass, fail, undecided, skipped };

/// One derivative on which the backward and finite differences disagree.
struct Entry {
  /// Which input and which output, and the row-major position in each.
  std::size_t input = 0;
  int64_t input_element = 0;
  std::size_t output = 0;
  int64_t output_element = 0;
  double backward = 0;
  double numeric = 0;
  /// The estimate's own error, and the step that gave it.
  double error = 0;
  double step = 0;
  /// In a symmetric matrix or a simplex, another element moves with this one, by `partner_weight` times its step.
  /// Both derivatives are then those along that direction. The weight is 0 if there is none.
  int64_t partner_element = 0;
  double partner_weight = 0;
};

/// How a guard had varied the call in which it found a fault.
struct Condition {
  /// "transposed", "stepped", "reversed" or "broadcast"; empty for dense tensors.
  std::string input_layout{};
  std::string upstream_layout{};
  /// The positions of the inputs that needed gradients; empty for all.
  std::vector<std::size_t> needed{};
};

/// The part of both Jacobians around an entry, and how finite differences approach it.
struct Evidence {
  std::vector<std::string> rows;
  std::vector<std::string> columns;
  /// Row-major. A numeric value is NaN where there is no derivative.
  std::vector<double> backward;
  std::vector<double> numeric;
  std::vector<double> steps;
  /// The central difference at each step.
  std::vector<double> differences;
};

struct Finding {
  /// mismatch, not_finite, subgradient, unwritten, overrun, mutation, hidden_state, nonlinear, inconsistent, leak or
  /// error; from the command line also crash, hang and reference.
  std::string kind;
  /// What is at fault, such as "gradient of x".
  std::string subject;
  std::string message;
  /// The name of a pattern that held in every test, and what it means; else empty.
  std::string pattern;
  std::string explanation;
  /// Lines that show the inputs and the values.
  std::vector<std::string> details;
  /// 2 if it was found in the gradient's own gradient.
  int order = 1;
  std::optional<Entry> entry;
  Evidence evidence;
  /// A sentence on the usual cause.
  std::string what_to_look_for{};
  /// A real error that does no harm. It is among the findings only with Options::strict.
  bool is_warning = false;
  /// The tensors of the failing call, in order. With a differentiable generator, they are its free inputs.
  std::vector<Tensor> inputs{};
  /// That call as a line of a file of reference cases; empty after a `check`, whose inputs are the caller's.
  std::string saved_case{};
  /// Of the inputs whose gradients were checked.
  std::optional<DType> dtype{};
  /// It is in Options::jvp, and the backward is right.
  bool is_forward_mode = false;
  Condition condition{};
  /// With an entry: the shapes of the outputs that were checked, and what Options::set_seed was given at these inputs.
  std::vector<std::vector<int64_t>> output_shapes{};
  uint64_t random_seed = 0;
  /// For the entry of a second derivative: the upstream gradient of each output, row-major. The entry's inputs are then
  /// the function's followed by these, and its outputs are the gradients.
  std::vector<std::vector<double>> upstream{};
  /// A program that shows the fault. The caller may fill it in, and the reports then have it.
  std::string reproduction{};
};

struct Result {
  Verdict verdict = Verdict::undecided;
  /// Each distinct fault, gravest first.
  std::vector<Finding> findings;
  /// Why it is undecided, and what was assumed or left out.
  std::vector<std::string> notes;
  /// The smallest relative error that would have been caught, for the worst input. None if the gradient is zero.
  std::optional<double> sensitivity;
  /// The highest order of derivative that was compared.
  int order = 0;
  /// Derivatives at a kink, which were checked as subgradients.
  int64_t kinks = 0;
  /// Derivatives that do not exist, or that noise hides.
  int64_t unjudged = 0;
  /// Calls of the forward.
  int64_t evaluations = 0;
  std::vector<Finding> warnings{};
  /// The cases that were checked, and those of them that failed.
  int64_t cases = 0;
  int64_t failed = 0;
  /// Cases that the function refused, or at which it was not finite.
  int64_t dropped = 0;
  /// The largest dim of an input in any case that was checked.
  int64_t largest_size = 0;
  /// For the reports.
  std::string name{};
  uint64_t seed = 1;
  double seconds = 0;

  bool passed() const { return verdict == Verdict::pass; }
};

/// Values lie strictly between the two.
struct Range {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

/// What a search works out from its example, for the inputs whose hints leave it open. The notes say what it assumed.
struct FromExample {
  /// The range or the kind of matrix on which the function is finite.
  bool values = false;
  /// Which dims can change their size. Those that are equal in the example stay equal.
  bool sizes = false;
  /// Also tries whether equal dims may differ. The function then gets shapes that may not fit each other. It must
  /// refuse those, or at worst read beyond its inputs, where it finds NaN.
  bool unequal_sizes = false;
  /// Dims of these sizes stay as they are, as when the function is also given them as numbers.
  std::vector<int64_t> fixed_sizes{};
};

struct Options {
  uint64_t seed = 1;
  /// The domain of each input, for a function that must not be called outside it. May be shorter than the inputs.
  std::vector<Range> ranges{};
  /// Also checks the second derivative, unless a backward on the way is first-order only.
  bool second_order = true;
  /// Allows all that changes the whole process while it runs, and restores it afterwards: the guards `memory`, `leaks`
  /// and `threads`, and pinning backplane's random stream. Turn it off if other threads are using backplane.
  bool process_wide_guards = true;
  /// The function's name in reports. An Operator has its own.
  std::string name{};
  /// The names of its first inputs, in reports and hints.
  std::vector<std::string> input_names{};
  /// Warnings fail too.
  bool strict = false;
  GuardSet guards{};
  /// These two hold wherever a hint does not say otherwise.
  NumberFormat precision = NumberFormat::float64;
  Conventions accept{};
  /// A tensor goes by its name or by its position, such as "0". The inputs must keep at least one of the hints.
  std::vector<Hint> hints{};
  /// Is asked before each forward. If it says yes, the result has what was found by then, and is otherwise undecided.
  std::function<bool()> should_stop{};
  /// Is called before each forward, to pin a function that has a random stream of its own.
  std::function<void(uint64_t seed)> set_seed{};

  /// The rest is for `search` alone.
  Effort effort = Effort::normal;
  /// No case is begun after this many forwards. With 0, the effort decides.
  int64_t budget = 0;
  FromExample infer{};
  /// Uses few different shapes, for a function that is compiled for each.
  bool few_shapes = false;
  /// For an Operator: its forward mode, which is held against the backward. It has the operator's parameters and then a
  /// `Tensor[]` with a tangent for each tensor among them, and returns a tangent for each result.
  std::optional<Operator> jvp{};
  /// For an Operator: the same function in float64, with the same parameters. Its values are held against the
  /// operator's, and the differences are taken of it, since the operator's own have few digits in a short format.
  std::optional<Operator> reference{};
  /// Is called before each case, and with 1 at the end.
  std::function<void(double fraction_done)> on_progress{};
  /// Is called as soon as a fault is confirmed, and again once it is shrunk and explained.
  std::function<void(const Finding& finding, bool is_explained)> on_finding{};
};

using TensorFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// Arrays of doubles, which are called x0, x1 and so on unless Options names them.
using Arrays = std::span<const std::span<const double>>;

/// A function of arrays with its vector-Jacobian product. `value` refuses a point by throwing.
struct VjpFunction {
  std::function<std::vector<double>(Arrays x)> value;
  /// Writes every element of gradients[i], which has the size of x[i].
  std::function<void(Arrays x, std::span<const double> upstream, std::span<const std::span<double>> gradients)> vjp;
};

/// A function of blocks of fixed sizes with its dense Jacobian, called as ceres::CostFunction::Evaluate is.
struct JacobianFunction {
  std::size_t outputs = 0;
  /// Writes y, and returns false to refuse the point. `jacobians` may be null, and so may each of its items. Otherwise
  /// jacobians[i] gets the derivatives by block i, row-major, with a row for each output.
  std::function<bool(const double* const* x, double* y, double** jacobians)> evaluate;
};

namespace detail {

// This namespace would otherwise hide the core's.
using namespace backplane::detail;

using SingleFunction = std::function<Tensor(const std::vector<Tensor>&)>;

// Templates call these. As overloads of `check` they would make the compiler try a generic scalar function on tensors.
Result check_tensors(const TensorFunction& function, const std::vector<Tensor>& inputs, const Options& options);
Result check_tensors(const SingleFunction& function, const std::vector<Tensor>& inputs, const Options& options);
Result search_tensors(const TensorFunction& function, const std::vector<Tensor>& example, const Options& options);
Result search_tensors(const SingleFunction& function, const std::vector<Tensor>& example, const Options& options);

template <class Range>
concept Doubles = std::convertible_to<const Range&, std::span<const double>>;

inline std::vector<Tensor> as_input(std::span<const double> x) { return {wrap(x).named("x")}; }

template <class Function>
SingleFunction on_tensors(Function& function) {
  return [op = ad::detail::ScalarFunction<Function>::as_operator(function)](const std::vector<Tensor>& x) {
    return op(x[0]);
  };
}

}  // namespace detail

// All of these run in this process, so a crash or a hang of the function is the caller's. An exception from the
// function counts as a refusal of that point, with three exceptions: a broken contract is a finding, running out of
// memory makes the verdict undecided, and an Error of the kind `interrupted` is passed on. So is any exception from a
// callback of Options. While they run, the contract of every call in the process is checked, also for operators that
// opt out.

/// Checks the inputs that require gradients, or every floating one if none does. They are copied, and never changed.
/// The function takes a std::vector<Tensor>, and returns another or one Tensor.
template <class Function = TensorFunction>
Result check(const Function& function, const std::vector<Tensor>& inputs, const Options& options = {}) {
  return detail::check_tensors(function, inputs, options);
}

/// Checks what <backplane/ad.hpp> makes of a function of a std::span<const T>, which returns a T or a range of T.
template <class Function, detail::Doubles Range>
Result check(Function&& function, const Range& x, const Options& options = {}) {
  return detail::check_tensors(detail::on_tensors(function), detail::as_input(x), options);
}

/// Checks a scalar function against its gradient, as an optimiser takes them. Here `ranges` has one for each of `x`,
/// or one for all.
Result check(const std::function<double(std::span<const double> x)>& value,
             const std::function<void(std::span<const double> x, std::span<double> gradient)>& gradient,
             std::span<const double> x, const Options& options = {});

Result check(const VjpFunction& function, const std::vector<std::vector<double>>& x, const Options& options = {});
Result check(const JacobianFunction& function, const std::vector<std::vector<double>>& x, const Options& options = {});

/// Checks the example and cases around it, and then runs gradcheck's whole search, with the example's shapes and dtype
/// unless hints give others. An input whose gradient `check` would not check stays as it is, unless it has a hint.
template <class Function = TensorFunction>
  requires(!std::convertible_to<Function, Operator>)
Result search(const Function& function, const std::vector<Tensor>& example, const Options& options = {}) {
  return detail::search_tensors(function, example, options);
}
template <class Function, detail::Doubles Range>
Result search(Function&& function, const Range& example, const Options& options = {}) {
  return detail::search_tensors(detail::on_tensors(function), detail::as_input(example), options);
}
Result search(const std::function<double(std::span<const double> x)>& value,
              const std::function<void(std::span<const double> x, std::span<double> gradient)>& gradient,
              std::span<const double> example, const Options& options = {});
Result search(const VjpFunction& function, const std::vector<std::vector<double>>& example,
              const Options& options = {});
Result search(const JacobianFunction& function, const std::vector<std::vector<double>>& example,
              const Options& options = {});

/// An operator is tried in each dtype that it declares, and need not be registered. Without an example, what the hints
/// leave open is inferred, as on the command line. No manifest's hints are read.
Result search(Operator op, const Example& example = {}, const Options& options = {});
template <std::same_as<Tensor> T>
Result search(Operator op, const std::vector<T>& example, const Options& options = {}) {
  return search(op, Example(example.begin(), example.end()), options);
}

/// The operator that `search` makes of a function of such tensors. It can serve as a hint's generator.
OwnedOperator as_operator(TensorFunction function, const std::vector<Tensor>& example,
                          const std::string& name = "generator");

/// The reports of the command line. Those that name a seed give the first result's.
std::string terminal_report(std::span<const Result> results);
std::string json_report(std::span<const Result> results);
std::string junit_report(std::span<const Result> results);
std::string html_report(std::span<const Result> results);
/// A file of reference cases, with a line for each finding of a search.
std::string saved_cases(std::span<const Result> results);

std::string_view to_string(Verdict verdict);
/// The verdict, the coverage, the findings, the warnings and the notes, for people.
std::string to_string(const Result& result);

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Result& result) {
  return out << to_string(result);
}

}  // namespace backplane::gradcheck
#pragma GCC visibility pop
