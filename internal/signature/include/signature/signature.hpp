#pragma once

#include <backplane/abi.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace backplane::internal {

struct NoDefault {
  bool operator==(const NoDefault&) const = default;
};

/// std::monostate is None.
using Default = std::variant<NoDefault, std::monostate, bool, int64_t, double, std::string, std::vector<int64_t>,
                             std::vector<double>>;

/// A parameter or a result.
struct Parameter {
  std::string name;
  bp_kind kind = BP_KIND_NONE;
  bp_dtype dtypes = 0;
  bool or_string = false;
  bool optional = false;
  bool constant = false;
  Default default_value;

  /// A default of NaN equals itself, so that an override can repeat it.
  bool operator==(const Parameter& other) const;
};

struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<Parameter> results;

  bool operator==(const Signature&) const = default;
};

/// abi.h gives the grammar.
Signature parse_signature(std::string_view text);

/// As a signature writes it.
std::string_view kind_name(bp_kind kind);

}  // namespace backplane::internal
