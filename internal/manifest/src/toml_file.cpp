#include "manifest/toml_file.hpp"

#include <algorithm>
#include <backplane/error.hpp>

#include "manifest/text_file.hpp"

namespace backplane::internal {
namespace {

constexpr int max_key_parts = 16;
constexpr int max_value_nesting = 16;
constexpr int max_table_mentions = 100'000;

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

/// The parser recurses for each part of a key and each bracket. And wherever a header or a dotted key mentions a table,
/// it searches a list of all those before.
void require_within_limits(std::string_view text, const std::filesystem::path& file) {
  int dots = 0;
  int nesting = 0;
  int table_mentions = 0;
  bool has_equals = false;
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == '#' || c == '"' || c == '\'') {
      at = skip_quoted(text, at);
      continue;
    }
    if (c == '.' && ++dots >= max_key_parts)
      fail(place_in_text(file, text, at), "a key has more than ", max_key_parts, " parts");
    if ((c == '[' || c == '{') && ++nesting > max_value_nesting)
      fail(place_in_text(file, text, at), "lists and tables nest more than ", max_value_nesting, " deep");
    if (c == ']' || c == '}') nesting = std::max(nesting - 1, 0);

    const bool ends_header = c == ']' && nesting == 0 && !has_equals;
    if (c == '=' || ends_header) table_mentions += dots + (ends_header ? 1 : 0);
    if (table_mentions > max_table_mentions) {
      fail(place_in_text(file, text, at), "the file has more than ", max_table_mentions,
           " table headers and dots in keys; split it, and include the parts");
    }
    if (c == '\n' || c == '=' || c == ',') dots = 0;
    has_equals = c == '=' || (has_equals && (c != '\n' || nesting > 0));
    ++at;
  }
}

}  // namespace

toml::table parse_toml(std::string_view text, const std::filesystem::path& file) {
  require_within_limits(text, file);
  try {
    return toml::parse(text, file.string());
  } catch (const toml::parse_error& error) {
    fail(place_of(error.source()), error.description());
  }
}

std::string place_of(const toml::source_region& source) {
  return message(source.path ? *source.path : "", ':', source.begin.line, ':', source.begin.column, ": ");
}

}  // namespace backplane::internal
