#include "formats/case_text.hpp"

#include <algorithm>
#include <set>

namespace backplane::gradcheck {
namespace {

// A case nests five deep and then once for each dim of its data, and copying a JSON value recurses.
constexpr int max_nesting = 40;
// Each new key is compared with all before it.
constexpr std::size_t max_keys = 1024;

/// A position in a text, which knows its line.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(text) {}

  std::string_view rest() const { return text_.substr(at_); }
  int64_t line() const { return line_; }
  std::size_t column() const { return at_ - line_start_ + 1; }
  bool begins_line() const { return begins_line_; }

  void advance(std::size_t bytes) {
    for (const char c : rest().substr(0, bytes)) {
      ++at_;
      begins_line_ = c == '\n' || (begins_line_ && (c == ' ' || c == '\t' || c == '\r'));
      if (c != '\n') continue;
      ++line_;
      line_start_ = at_;
    }
  }
  void skip_space() { advance(rest().find_first_not_of(" \t\r\n")); }
  bool take(char c) {
    skip_space();
    const bool found = rest().starts_with(c);
    if (found) advance(1);
    return found;
  }

 private:
  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t line_start_ = 0;
  int64_t line_ = 1;
  bool begins_line_ = true;
};

/// One object, with Python's NaN, Infinity and -Infinity respelt as the strings that stand for them.
struct StrictText {
  std::string json;
  /// The bytes that the object had in the file.
  std::size_t length = 0;
  /// After each respelling, the position in `json` and that in the file.
  std::vector<std::pair<std::size_t, std::size_t>> anchors{{0, 0}};

  std::size_t position_in_file(std::size_t at) const {
    const auto [strict, original] = *std::prev(std::ranges::upper_bound(anchors, std::pair(at, SIZE_MAX)));
    return original + (at - strict);
  }
};

/// Of the string that `text` starts with. One that is not closed ends with its line.
std::size_t string_length(std::string_view text) {
  std::size_t at = 1;
  while (at < text.size() && text[at] != '"' && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

/// Of a first character and, unless that is a bracket, of the digits, commas and spaces after it, which are most of a
/// file.
std::size_t plain_length(std::string_view text) {
  if (std::string_view("{}[]").find(text[0]) != std::string_view::npos) return 1;
  const char* const end = text.data() + text.size();
  const char* at = text.data() + 1;
  while (at != end && ((*at >= '0' && *at <= '9') || *at == '.' || *at == ',' || *at == ' ' || *at == '\n')) ++at;
  return at - text.data();
}

/// Reads up to the bracket that closes the first. It stops early at too deep a nesting, and leaves the syntax to the
/// parser, so that the first fault is the one reported.
StrictText strict_object(std::string_view text) {
  constexpr auto spellings = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"NaN", R"("nan")"}, {"Infinity", R"("inf")"}, {"-Infinity", R"("-inf")"}});
  StrictText strict;
  for (int depth = 0; strict.length < text.size();) {
    const std::string_view rest = text.substr(strict.length);
    const char c = rest[0];
    const auto* const special = std::ranges::find_if(
        spellings, [&](const auto& spelling) { return c == spelling.first[0] && rest.starts_with(spelling.first); });
    if (special != spellings.end()) {
      strict.json += special->second;
      strict.length += special->first.size();
      strict.anchors.emplace_back(strict.json.size(), strict.length);
      continue;
    }
    const std::size_t length = c == '"' ? string_length(rest) : plain_length(rest);
    strict.json += rest.substr(0, length);
    strict.length += length;
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
    if (depth == 0 || depth > max_nesting) break;
  }
  return strict;
}

/// For the commonest ways in which a case is almost JSON.
std::string_view remedy_for(std::string_view rest) {
  for (const std::string_view word : {"'", "True", "False", "None", "array(", "tensor("}) {
    if (rest.starts_with(word)) return "; this looks like what Python prints: write it with json.dump";
  }
  return rest.starts_with("//") || rest.starts_with('#') ? R"(; JSON has no comments: use a case's "note")" : "";
}

/// Parses the object at the cursor, and moves beyond it.
Json take_object(Cursor& cursor) {
  std::vector<std::set<std::string>> open_objects;
  const auto watch = [&](int depth, Json::parse_event_t event, Json& parsed) {
    const bool opens = event == Json::parse_event_t::object_start || event == Json::parse_event_t::array_start;
    require(!opens || depth < max_nesting, "lists and objects nest more than ", max_nesting, " deep");
    if (event == Json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) open_objects.pop_back();
    if (event != Json::parse_event_t::key) return true;
    const auto& key = parsed.get_ref<const std::string&>();
    require(open_objects.back().insert(key).second, "the key \"", key, "\" stands twice");
    require(open_objects.back().size() <= max_keys, "an object has more than ", max_keys, " keys");
    return true;
  };
  const StrictText strict = strict_object(cursor.rest());
  try {
    Json json = Json::parse(strict.json, watch);
    cursor.advance(strict.length);
    return json;
  } catch (const Json::parse_error& error) {
    require(error.byte <= strict.json.size(), "this is not JSON: the file ends before this case is closed");
    const int64_t first_line = cursor.line();
    cursor.advance(strict.position_in_file(error.byte - 1));
    // The parser's own account, less its own place. It quotes the text, and so may be long.
    constexpr std::size_t max_quoted = 240;
    const std::string_view account = error.what();
    fail("this is not JSON: ", cursor.line() == first_line ? "" : message("line ", cursor.line(), ", "), "column ",
         cursor.column(), ": ", account.substr(account.find(": ") + 2, max_quoted), remedy_for(cursor.rest()));
  } catch (const Json::out_of_range&) {
    fail(R"(a number is too large for float64; write "inf" or "-inf")");
  }
}

}  // namespace

void for_each_case(const std::string& file, std::string_view text,
                   const std::function<void(Json json, const std::string& place)>& visit) {
  Cursor cursor(text);
  const auto place = [&] {
    cursor.skip_space();
    return message(file, ':', cursor.line(), cursor.begins_line() ? "" : message(':', cursor.column()));
  };
  const auto take_case = [&] {
    const std::string start = place();
    try {
      if (const std::string_view rest = cursor.rest(); !rest.starts_with('{')) {
        const std::string found(rest.substr(0, std::min<std::size_t>(rest.find_first_of("\r\n"), 20)));
        fail(R"(expected a case, which is an object such as {"op": "sum", "args": {...}}, but found )",
             json_line(found), remedy_for(rest));
      }
      visit(take_object(cursor), start);
    } catch (const Error& error) {
      fail(error.kind(), start, ": ", error.what());
    }
  };
  for (cursor.skip_space(); !cursor.rest().empty(); cursor.skip_space()) {
    if (!cursor.take('[')) {
      take_case();
      continue;
    }
    // A loop that prints a list leaves a comma after its last case, which can mean nothing else.
    for (bool may_go_on = true; !cursor.take(']'); may_go_on = cursor.take(',')) {
      if (cursor.rest().empty()) fail(place(), ": the file ends before the list of cases is closed");
      if (!may_go_on) fail(place(), R"(: expected "," or "]" after a case in a list)");
      take_case();
    }
  }
}

}  // namespace backplane::gradcheck
