#include "command/selection.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "spelling/suggest.hpp"

namespace backplane::gradcheck {
namespace {

/// By the name in reports.
using OperatorsByName = std::map<std::string, SelectedOperator>;

bool is_qualified(const std::string& name) { return name.find("::") != std::string::npos; }

/// Only a glob with a qualifier is matched against qualified names: else "b*" would match every standard operator.
bool matches_glob(const std::string& glob, const SelectedOperator& op) {
  const bool is_target = op.listed && op.listed->is_python && glob.find(':') != std::string::npos;
  const std::string& name = (is_qualified(glob) || is_target) && op.listed ? op.listed->qualified_name : op.name;
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

/// The operators that have cases. An unknown one is kept, so that it fails. A standard one that the targets do not
/// have is left out, since its cases are meant for another target.
OperatorsByName group_cases(std::vector<ReferenceCase> cases, const Listing& listing) {
  OperatorsByName grouped;
  for (ReferenceCase& reference : cases) {
    const auto listed = std::ranges::find_if(listing.operators, [&](const ListedOperator& op) {
      return op.name == reference.op || op.qualified_name == reference.op;
    });
    const bool is_listed = listed != listing.operators.end();
    if (!is_listed && listing.standard_names.contains(reference.op)) continue;
    const std::string name = is_listed ? listed->name : reference.op;
    const SelectedOperator op{name, is_listed ? std::optional(*listed) : std::nullopt, {}};
    grouped.try_emplace(name, op).first->second.cases.push_back(std::move(reference));
  }
  return grouped;
}

}  // namespace

std::string suggest_operator(const std::string& name, const Listing& listing) {
  std::set<std::string_view> known;
  for (const ListedOperator& op : listing.operators) known.insert(is_qualified(name) ? op.qualified_name : op.name);
  return internal::suggestion(name, {known.begin(), known.end()});
}

Selection select_operators(const CommandLine& options, const std::vector<std::string>& targets, const Listing& listing,
                           std::vector<ReferenceCase> cases) {
  OperatorsByName offered;
  for (const ListedOperator& op : listing.operators) offered.try_emplace(op.name, SelectedOperator{op.name, op, {}});
  Selection selection;
  for (const std::string& glob : options.globs) {
    if (std::ranges::none_of(offered, [&](const auto& entry) { return matches_glob(glob, entry.second); })) {
      selection.notes.push_back(
          message("no operator of ", targets, " matches \"", glob, '"', suggest_operator(glob, listing)));
    }
  }

  const bool has_cases = !cases.empty();
  OperatorsByName candidates = options.references.empty() ? offered : group_cases(std::move(cases), listing);
  std::vector<SelectedOperator> matched;
  for (auto& entry : candidates) {
    const auto matches = [&](const std::string& glob) { return matches_glob(glob, entry.second); };
    if (options.globs.empty() || std::ranges::any_of(options.globs, matches))
      matched.push_back(std::move(entry.second));
  }
  if (std::ranges::none_of(matched, [](const SelectedOperator& op) { return op.listed.has_value(); })) {
    if (!selection.notes.empty()) fail(selection.notes.back());
    require(options.references.empty() || has_cases, "there is no case in ", options.references);
    require(options.references.empty(), "no case of ", options.references, " is for a chosen operator of ", targets);
    fail("there is no operator in ", targets, listing.notes.empty() ? "" : ": " + listing.notes.front());
  }
  for (std::size_t i = options.shard - 1; i < matched.size(); i += options.shards)
    selection.operators.push_back(std::move(matched[i]));
  return selection;
}

}  // namespace backplane::gradcheck
