#include "loading/manifest.hpp"

#include <algorithm>
#include <set>

#include "loading/text_file.hpp"
#include "platform.hpp"
#include "suggest.hpp"

namespace backplane::core {
namespace {

namespace fs = std::filesystem;

constexpr int64_t newest_format = 1;
constexpr std::size_t most_manifest_bytes = std::size_t{16} << 20;
constexpr std::size_t most_include_depth = 32;
constexpr int most_key_parts = 16;

/// Where the string or comment that starts at `at` ends.
std::size_t skip_quoted(std::string_view text, std::size_t at) {
  if (text[at] == '#') return std::min(text.find('\n', at), text.size());
  const char quote = text[at];
  const std::string closing(text.substr(at).starts_with(std::string(3, quote)) ? 3 : 1, quote);
  for (at += closing.size(); at < text.size() && !text.substr(at).starts_with(closing); ++at) {
    if (quote == '"' && text[at] == '\\') ++at;
  }
  at += closing.size();
  // Quotes just before a multi-line string's closing ones belong to it.
  while (closing.size() == 3 && at < text.size() && text[at] == quote) ++at;
  return at;
}

/// The parser recurses once for each part of a dotted key, without a limit of its own.
void require_shallow_keys(std::string_view text, const fs::path& file) {
  int parts = 1;
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == '#' || c == '"' || c == '\'') {
      at = skip_quoted(text, at);
      continue;
    }
    if (c == '\n' || c == '=' || c == ',') parts = 1;
    if (c == '.' && ++parts > most_key_parts) {
      const std::string_view before = text.substr(0, at);
      fail(file.string(), ':', std::ranges::count(before, '\n') + 1, ':', at - before.rfind('\n'),
           ": a key has more than ", most_key_parts, " parts");
    }
    ++at;
  }
}

toml::table parse_file(const fs::path& file) {
  const std::string text = read_text_file(file, most_manifest_bytes);
  require_shallow_keys(text, file);
  try {
    return toml::parse(text, file.string());
  } catch (const toml::parse_error& error) {
    fail(place_of(error.source()), error.description());
  }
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
  if (entry.library.find('\0') != std::string::npos) fail_at(table, "library contains a null character");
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
  require_known_keys(table, {"operators", "args", "skip", "empty", "max_size"});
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
  Manifest read(const fs::path& file) {
    read_file(file);
    return std::move(manifest_);
  }

 private:
  static fs::path identity(const fs::path& file) {
    std::error_code error;
    const fs::path canonical = fs::canonical(file, error);
    return error ? file : canonical;
  }

  void read_file(const fs::path& file) {
    if (!seen_.insert(identity(file)).second) return;
    const toml::table& document = manifest_.documents.emplace_back(parse_file(file));
    // The format comes first: a later one may have keys that are unknown here.
    const int64_t format = value_of<int64_t>(document, "format", "an integer").value_or(1);
    if (format < 1 || format > newest_format) {
      fail_at(*document.get("format"), "the manifest has format ", format, ", but this backplane reads format ",
              newest_format);
    }
    require_known_keys(document, {"format", "include", "plugin", "check"});

    open_.push_back(identity(file));
    for (const auto* pattern : items_of<std::string>(document, "include", "a list of paths")) include(file, *pattern);
    open_.pop_back();
    for (const auto* table : items_of<toml::table>(document, "plugin", "written [[plugin]]")) {
      manifest_.plugins.push_back(read_plugin(*table, file));
    }
    for (const auto* table : items_of<toml::table>(document, "check", "written [[check]]")) {
      validate_check(*table);
      manifest_.checks.push_back({file, table});
    }
  }

  void include(const fs::path& from, const toml::value<std::string>& pattern) {
    if (open_.size() >= most_include_depth) fail_at(pattern, "includes nest more than ", most_include_depth, " deep");
    std::error_code error;
    const fs::path literal = from.parent_path() / pattern.get();
    const bool is_pattern = !fs::exists(literal, error) && pattern.get().find_first_of("*?[") != std::string::npos;
    for (const fs::path& file : is_pattern ? expand_pattern(from.parent_path(), pattern.get()) : std::vector{literal}) {
      // A pattern may well match the file that it stands in.
      if (is_pattern && identity(file) == open_.back()) continue;
      if (!fs::is_regular_file(file, error)) {
        fail_at(pattern, "cannot include ", file.string(),
                fs::exists(file, error) ? ": it is not a file" : ": no such file");
      }
      if (std::ranges::count(open_, identity(file)) > 0) {
        fail_at(pattern, "the includes form a cycle: ", file.string(), " leads back to this file");
      }
      read_file(file);
    }
  }

  Manifest manifest_;
  std::set<fs::path> seen_;
  std::vector<fs::path> open_;
};

}  // namespace

Manifest read_manifest(const fs::path& target) {
  require(!target.empty(), "the path of a manifest is empty");
  std::error_code error;
  if (fs::is_directory(target, error)) {
    require(fs::exists(target / "ops.toml", error), target.string(), ": the folder holds no ops.toml");
    return ManifestReader().read(target / "ops.toml");
  }
  if (target.extension() != library_extension && !(fs::is_regular_file(target, error) && looks_like_library(target))) {
    return ManifestReader().read(target);
  }
  Manifest manifest;
  manifest.plugins.emplace_back().library = fs::absolute(target).string();
  return manifest;
}

std::string place_of(const toml::source_region& source) {
  return message(source.path ? *source.path : "", ':', source.begin.line, ':', source.begin.column, ": ");
}

void require_known_keys(const toml::table& table, const std::vector<std::string_view>& known) {
  for (const auto& [key, value] : table) {
    if (std::ranges::count(known, key.str()) > 0) continue;
    const std::string hint = suggestion(key.str(), known);
    fail(place_of(key.source()), "unknown key \"", key.str(), '"',
         hint.empty() ? message("; it may be one of ", known) : hint);
  }
}

}  // namespace backplane::core
