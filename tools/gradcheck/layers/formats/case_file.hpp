// Files of reference cases, in JSON. docs/gradcheck.md has the format.
#pragma once

#include "calls/call.hpp"

namespace backplane::gradcheck {

/// One case of a file. Its tensors stay text until the operator is loaded, which gives the kinds of its arguments.
struct ReferenceCase {
  /// As it is written: bare or qualified.
  std::string op;
  /// "FILE:LINE", or "FILE:LINE:COLUMN".
  std::string place;
  std::optional<std::string> note;
  bool has_outputs = false;
  bool has_gradients = false;
  bool must_refuse = false;
  /// The whole case, as one line of strict JSON.
  std::string line;

  /// Whether the case says what must come out. If not, it is checked by finite differences.
  bool has_expected_results() const { return has_outputs || has_gradients || must_refuse; }
};

/// `file` is only named: errors begin with a place. The arguments and tensors are not yet validated.
std::vector<ReferenceCase> parse_cases(const std::string& file, std::string_view text);

/// Thrown for a tensor that is well formed, but that backplane cannot hold.
struct BeyondLimits {
  std::string reason;
};

/// The call that a line describes. Malformed arguments are an Error.
Call call_from_case(Operator op, std::string_view line);

enum class Elements : bool { left_out, included };
/// A line without expected results. With the elements left out, each tensor is written as an empty one.
std::string case_from_call(const Call& call, Elements elements = Elements::included);

/// The same case, for the operator of another name.
std::string renamed_case(std::string_view line, const std::string& op);

}  // namespace backplane::gradcheck
