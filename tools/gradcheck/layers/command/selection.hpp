// Which operators a run checks, and with which reference cases.
#pragma once

#include "command/options.hpp"
#include "formats/protocol.hpp"

namespace backplane::gradcheck {

struct SelectedOperator {
  /// The name in reports.
  std::string name;
  /// None for a name in a case file that no operator has.
  std::optional<ListedOperator> listed;
  std::vector<ReferenceCase> cases;
};

struct Selection {
  /// In order of name.
  std::vector<SelectedOperator> operators;
  /// The globs that match nothing.
  std::vector<std::string> notes;
};

/// Applies --op, --reference and --shard to the operators of `targets`. Choosing none is an Error.
Selection select_operators(const CommandLine& options, const std::vector<std::string>& targets, const Listing& listing,
                           std::vector<ReferenceCase> cases);

/// Such as `; did you mean "exp"?` for a name that no listed operator has; else empty.
std::string suggest_operator(const std::string& name, const Listing& listing);

}  // namespace backplane::gradcheck
