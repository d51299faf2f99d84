#include "manifest/manifest.hpp"

#include <algorithm>
#include <set>

#include "includes.hpp"
#include "manifest/file_kind.hpp"
#include "manifest/library_file.hpp"
#include "manifest/text_file.hpp"
#include "spelling/suggest.hpp"

namespace backplane::internal {
namespace {

namespace fs = std::filesystem;

constexpr int64_t newest_format = 1;
constexpr std::size_t max_manifest_bytes = std::size_t{8} << 20;
constexpr std::size_t max_include_depth = 32;
constexpr std::size_t max_path_bytes = 4096;

/// The system would silently cut a path at a null character.
void require_path(const toml::node& node) {
  const std::string& path = node.as_string()->get();
  if (path.empty()) fail_at(node, "the path is empty");
  if (path.size() > max_path_bytes) fail_at(node, "the path is longer than ", max_path_bytes, " bytes");
  if (path.find('\0') != std::string::npos) fail_at(node, "the path contains a null character");
}

/// The items of the list under `key`, each a T; none if the key is absent.
template <class T>
auto items_of(const toml::table& table, std::string_view key, std::string_view expected) {
  std::vector<decltype(table.get_as<T>(key))> items;
  const toml::node* node = table.get(key);
  if (node == nullptr) return items;
  if (!node->is_array()) fail_at(*node, key, " must be ", expected);
  for (const toml::node& item : *node->as_array()) {
    if (!item.is<T>()) fail_at(item, key, " must be ", expected);
    items.push_back(item.as<T>());
  }
  return items;
}

auto operator_names(const toml::table& table) {
  return items_of<std::string>(table, "operators", R"(a list of names, such as ["swish"])");
}

PluginEntry read_plugin(const toml::table& table, const fs::path& file) {
  require_known_keys(table, {"library", "operators", "optional", "override"});
  PluginEntry entry;
  entry.manifest = file;
  entry.library = value_of<std::string>(table, "library", "a string").value_or("");
  if (entry.library.empty()) fail_at(table, "a [[plugin]] needs a library: its name or its path");
  require_path(*table.get("library"));
  entry.place = place_of(table.get("library")->source());
  entry.optional = value_of<bool>(table, "optional", "true or false").value_or(false);
  entry.overrides = value_of<bool>(table, "override", "true or false").value_or(false);
  if (table.contains("operators")) {
    entry.operators.emplace();
    for (const auto* name : operator_names(table)) entry.operators->push_back(name->get());
  }
  return entry;
}

void validate_check(const toml::table& table) {
  require_known_keys(table, {"operators", "args", "skip", "empty", "max_size", "order", "dtypes", "precision",
                             "examples", "generator", "accept"});
  if (operator_names(table).empty()) fail_at(table, "a [[check]] needs the operators that it is for");
  if (const toml::node* args = table.get("args"); args != nullptr && !args->is_table()) {
    fail_at(*args, R"(args must be a table, such as args.x = { shape = "m n" })");
  }
  if (value_of<std::string>(table, "skip", "a string that gives the reason") == "") {
    fail_at(*table.get("skip"), "skip must give a reason");
  }
  value_of<bool>(table, "empty", "true or false");
  if (value_of<int64_t>(table, "max_size", "an integer").value_or(1) < 1) {
    fail_at(*table.get("max_size"), "max_size must be at least 1");
  }
}

class ManifestReader {
 public:
  explicit ManifestReader(HintFiles hint_files) : hint_files_(hint_files) {}

  Manifest read(const fs::path& file) {
    read_file(file, identity_of(file), read_text_file(file, max_manifest_bytes));
    return std::move(manifest_);
  }

 private:
  static fs::path identity_of(const fs::path& file) {
    std::error_code error;
    const fs::path canonical = fs::canonical(file, error);
    return error ? file : canonical;
  }

  void read_file(const fs::path& file, const fs::path& identity, const std::string& text) {
    seen_.insert(identity);
    bytes_ += text.size();
    const toml::table& document = manifest_.documents.emplace_back(parse_toml(text, file));
    // The format comes first: a later one may have keys that are unknown here.
    const int64_t format = value_of<int64_t>(document, "format", "an integer").value_or(1);
    if (format < 1 || format > newest_format) {
      fail_at(*document.get("format"), "the manifest has format ", format, ", but this backplane reads format ",
              newest_format);
    }
    require_known_keys(document, {"format", "include", "hints", "plugin", "check"});

    open_.push_back(identity);
    for (const auto* pattern : items_of<std::string>(document, "include", "a list of paths")) include(file, *pattern);
    const auto hints = items_of<std::string>(document, "hints", "a list of paths");
    for (std::size_t i = 0; hint_files_ == HintFiles::read && i < hints.size(); ++i) include_hints(file, *hints[i]);
    open_.pop_back();
    for (const auto* table : items_of<toml::table>(document, "plugin", "written [[plugin]]")) {
      manifest_.plugins.emplace_back(read_plugin(*table, file)).working_folder = working_folder_;
    }
    for (const auto* table : items_of<toml::table>(document, "check", "written [[check]]")) {
      validate_check(*table);
      manifest_.checks.push_back({file, table});
    }
  }

  void include(const fs::path& from, const toml::value<std::string>& entry) {
    require_path(entry);
    const IncludeFinder::Found found = placed_at(entry, [&] { return finder_.find(from.parent_path(), entry.get()); });
    for (const fs::path& file : found.files) {
      const fs::path identity = identity_of(file);
      // A pattern may well match the file that it stands in.
      if (found.by_pattern && identity == open_.back()) continue;
      if (std::ranges::count(open_, identity) > 0)
        fail_at(entry, "the includes form a cycle: ", file.string(), " leads back to this file");
      if (seen_.contains(identity)) continue;
      if (open_.size() >= max_include_depth) fail_at(entry, "includes nest more than ", max_include_depth, " deep");
      if (const std::string problem = why_unreadable(file); !problem.empty())
        fail_at(entry, "cannot include ", file.string(), ": it ", problem);
      const std::string text = read_text_file(file, max_manifest_bytes);
      if (bytes_ + text.size() > max_manifest_bytes) {
        fail_at(entry, "with ", file.string(), " the manifests together are larger than the limit of ",
                max_manifest_bytes >> 20, " MiB");
      }
      read_file(file, identity, text);
    }
  }

  void include_hints(const fs::path& from, const toml::value<std::string>& entry) {
    const std::size_t plugins = manifest_.plugins.size();
    include(from, entry);
    if (manifest_.plugins.size() > plugins)
      fail_at(entry, "a file of hints has a [[plugin]], which no host would load: move the file to `include`");
  }

  HintFiles hint_files_;
  Manifest manifest_;
  fs::path working_folder_ = working_folder();
  IncludeFinder finder_;
  std::size_t bytes_ = 0;
  std::set<fs::path> seen_;
  std::vector<fs::path> open_;
};

}  // namespace

Manifest read_manifest(const fs::path& target, HintFiles hint_files) {
  require(!target.empty(), "the path of a manifest is empty");
  std::error_code error;
  if (fs::is_directory(target, error)) {
    require(!is_absent(target / "ops.toml"), target.string(), ": the folder holds no ops.toml");
    return ManifestReader(hint_files).read(target / "ops.toml");
  }
  if (target.extension() != library_extension && !looks_like_library(target)) {
    return ManifestReader(hint_files).read(target);
  }
  Manifest manifest;
  manifest.plugins.emplace_back().library = fs::absolute(target).string();
  return manifest;
}

void require_known_keys(const toml::table& table, const std::vector<std::string_view>& known) {
  for (const auto& [key, value] : table) {
    if (std::ranges::count(known, key.str()) > 0) continue;
    const std::string hint = suggestion(key.str(), known);
    fail(place_of(key.source()), "unknown key \"", key.str(), '"',
         hint.empty() ? message("; it may be one of ", known) : hint);
  }
}

}  // namespace backplane::internal
