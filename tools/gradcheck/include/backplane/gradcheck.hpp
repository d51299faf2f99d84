// Checks a function's gradient at the caller's own inputs, from the caller's own tests. Link backplane::gradcheck.
#pragma once

#include <backplane/core.hpp>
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
};

struct Result {
  Verdict verdict = Verdict::undecided;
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
  int64_t evaluations = 0;

  bool passed() const { return verdict == Verdict::pass; }
};

/// Values lie strictly between the two.
struct Range {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

struct Options {
  uint64_t seed = 1;
  /// The domain of each input, for a function that must not be called outside it. May be shorter than the inputs.
  std::vector<Range> ranges{};
  /// Also checks the second derivative, unless a backward on the way is first-order only.
  bool second_order = true;
  /// The guards that change the whole process's allocator and thread count while they run, and then restore them. Turn
  /// them off if other threads are using backplane.
  bool process_wide_guards = true;
};

using TensorFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// Checks the inputs that require gradients, or every floating one if none does. They are copied, and never changed. It
/// runs in this process, so a crash or a hang of the function is the caller's. An exception from the function counts as
/// a refusal of that point, with three exceptions: a broken contract is a finding, running out of memory makes the
/// verdict undecided, and an Error of the kind `interrupted` is passed on. While it runs, the contract of every call in
/// the process is checked, also for operators that opt out.
Result check(const TensorFunction& function, const std::vector<Tensor>& inputs, const Options& options = {});
Result check(const std::function<Tensor(const std::vector<Tensor>&)>& function, const std::vector<Tensor>& inputs,
             const Options& options = {});

/// Checks a scalar function against its gradient, as an optimiser takes them. Here `ranges` has one for each of `x`,
/// or one for all.
Result check(const std::function<double(std::span<const double> x)>& value,
             const std::function<void(std::span<const double> x, std::span<double> gradient)>& gradient,
             std::span<const double> x, const Options& options = {});

std::string_view to_string(Verdict verdict);
/// The verdict, the findings and the notes, for people.
std::string to_string(const Result& result);

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Result& result) {
  return out << to_string(result);
}

}  // namespace backplane::gradcheck
#pragma GCC visibility pop
