// Reading manifests. The core takes the plugins from them, and gradcheck the hints.
#pragma once

#include <backplane/error.hpp>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "manifest/toml_file.hpp"

namespace backplane::internal {

struct PluginEntry {
  /// "FILE:LINE:COLUMN: ", or empty for a library that was named directly.
  std::string place;
  std::filesystem::path manifest;
  /// What `manifest` is relative to. An earlier plugin, or another thread, may have changed it since.
  std::filesystem::path working_folder;
  std::string library;
  std::optional<std::vector<std::string>> operators;
  bool optional = false;
  bool overrides = false;
};

struct CheckEntry {
  std::filesystem::path manifest;
  /// Its keys are known, and `operators`, `skip`, `empty` and `max_size` are valid. The rest is left to gradcheck.
  const toml::table* table;
};

/// A manifest and all that it includes. Each file's includes come before its own entries.
struct Manifest {
  std::vector<PluginEntry> plugins;
  std::vector<CheckEntry> checks;
  std::deque<toml::table> documents;
};

/// Whether to read the files that `hints` names. Parsing them would be most of a host's start-up.
enum class HintFiles : bool { skip, read };

/// `target` is a manifest, a folder that holds ops.toml, or a plugin library, which makes a manifest of one entry.
Manifest read_manifest(const std::filesystem::path& target, HintFiles hint_files = HintFiles::read);

template <class... Parts>
[[noreturn]] void fail_at(const toml::node& node, const Parts&... parts) {
  fail(place_of(node.source()), parts...);
}

/// Gives a node's place to the error of code that knows of none.
template <class Action>
auto placed_at(const toml::node& node, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.kind(), place_of(node.source()), error.what());
  }
}

/// Refuses any other key, and suggests the nearest of these.
void require_known_keys(const toml::table& table, const std::vector<std::string_view>& known);

/// The value of a key, if it is there. `expected` says what a T is, for when it is something else.
template <class T>
std::optional<T> value_of(const toml::table& table, std::string_view key, std::string_view expected) {
  const toml::node* node = table.get(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is<T>()) fail_at(*node, key, " must be ", expected);
  return node->as<T>()->get();
}

}  // namespace backplane::internal
