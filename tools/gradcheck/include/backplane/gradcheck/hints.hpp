// A function's valid inputs, as data. The members are the keys of a manifest's [[check]]: see docs/gradcheck-hints.md.
#pragma once

#include <backplane/gradcheck/settings.hpp>
#include <backplane/operator.hpp>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace backplane::gradcheck {

/// A number, or an expression in the names of dims, such as "2*n".
using Quantity = std::variant<int64_t, double, std::string>;

/// The names of the two int64 inputs that make a vector of values a matrix in compressed sparse rows.
struct CsrHint {
  std::string row_pointers;
  std::string columns;
};

/// One tensor. An empty string or list says nothing.
struct InputHint {
  /// Such as "m n".
  std::optional<std::string> shape{};
  /// {low, high}.
  std::vector<Quantity> range{};
  /// "low", "high" or "both".
  std::string closed{};
  /// int64 or boolean.
  std::optional<DType> dtype{};
  /// Such as "spd" or "increasing".
  std::string kind{};
  /// The name of an input that every element exceeds.
  std::string above{};
  /// Each element is one of these.
  std::vector<double> values{};
  /// It is drawn, but its gradient is not checked.
  bool constant = false;
  std::optional<CsrHint> csr{};
  /// Every element is this, and the gradient is checked only there.
  std::optional<double> at{};
};

/// A value to try for an argument that is not a tensor. std::monostate is None.
using SettingHint = std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<Quantity>>;

/// The arguments of one call, in order. std::monostate is None, and one that is absent takes its default.
using Example =
    std::vector<std::optional<std::variant<std::monostate, Tensor, std::vector<Tensor>, bool, int64_t, double,
                                           std::string, std::vector<int64_t>, std::vector<double>>>>;

/// One set of valid calls.
struct Hint {
  /// By the parameter's name: each Tensor, each Tensor[], and the values to try for any other.
  std::map<std::string, InputHint> args{};
  std::map<std::string, std::vector<InputHint>> lists{};
  std::map<std::string, std::vector<SettingHint>> settings{};
  /// A reason not to check.
  std::string skip{};
  /// Whether a named dim may be 0.
  bool empty = false;
  int64_t max_size = INT64_MAX;
  /// The highest derivative to check: 1 or 2.
  int64_t order = 2;
  std::vector<DType> dtypes{};
  NumberFormat precision = NumberFormat::float64;
  /// Each is checked, and cases are drawn around it.
  std::vector<Example> examples{};
  /// Has the function's parameters, and returns a valid tensor for each tensor among them. It is only borrowed.
  std::optional<Operator> generator{};
  Conventions accept{};
};

}  // namespace backplane::gradcheck
