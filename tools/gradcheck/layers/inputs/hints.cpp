#include "inputs/hints.hpp"

#include <algorithm>

#include "inputs/check_table.hpp"
#include "manifest/search.hpp"

namespace backplane::gradcheck {
namespace {

const toml::array& operators_of(const internal::CheckEntry& check) { return *(*check.table)["operators"].as_array(); }

/// The operators that a manifest's missing optional libraries may have. Hints for them are no mistake.
class MissingOperators {
 public:
  explicit MissingOperators(const internal::Manifest& manifest) {
    const std::filesystem::path installed = std::filesystem::path(standard_manifest()).parent_path();
    for (const internal::PluginEntry& plugin : manifest.plugins) {
      if (!plugin.optional || !internal::find_library(plugin, installed).file.empty()) continue;
      if (plugin.operators) listed_.insert(plugin.operators->begin(), plugin.operators->end());
      any_ = any_ || !plugin.operators;
    }
  }

  /// A manifest lists bare names, and a hint may have a qualified one.
  bool may_include(const std::string& name) const { return any_ || listed_.contains(name.substr(name.rfind(':') + 1)); }

 private:
  std::set<std::string> listed_;
  bool any_ = false;
};

}  // namespace

struct Hints::Manifests {
  std::deque<internal::Manifest> all;
};

Hints::Hints(const std::vector<std::string>& targets) : manifests_(std::make_unique<Manifests>()) {
  for (const std::string& target : targets) manifests_->all.push_back(internal::read_manifest(target));
}

Hints::~Hints() = default;

void Hints::validate() const {
  std::set<std::string_view> registered;
  for (const Operator& op : operators()) registered.insert({op.name(), op.qualified_name()});
  for (const internal::Manifest& manifest : manifests_->all) {
    const MissingOperators missing(manifest);
    for (const internal::CheckEntry& check : manifest.checks) {
      for (const toml::node& node : operators_of(check)) {
        const std::string& name = node.as_string()->get();
        if (!registered.contains(name) && missing.may_include(name)) continue;
        read_check(internal::placed_at(node, [&] { return Operator(name); }), check);
      }
    }
  }
}

std::vector<Domain> Hints::domains_for(Operator op) const {
  std::vector<Domain> domains;
  // Two targets may include the same file.
  std::set<std::pair<std::filesystem::path, toml::source_position>> seen;
  for (const internal::Manifest& manifest : manifests_->all) {
    for (const internal::CheckEntry& check : manifest.checks) {
      const toml::array& names = operators_of(check);
      if (std::ranges::none_of(names, [&](const toml::node& node) { return is_named(op, node.as_string()->get()); }))
        continue;
      if (!seen.emplace(std::filesystem::weakly_canonical(check.manifest), check.table->source().begin).second)
        continue;
      for (Domain& domain : read_check(op, check)) domains.push_back(std::move(domain));
    }
  }
  return domains;
}

}  // namespace backplane::gradcheck
