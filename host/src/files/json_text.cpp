#include "json_text.hpp"

#include <nlohmann/json.hpp>

#include "messages.hpp"

namespace backplane::files {

std::string json_string(const std::string& text, const char* what) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    const std::string shown = nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    fail(what, ' ', in_quotes(shown.substr(1, shown.size() - 2)), " is not valid UTF-8");
  }
}

std::string_view json_error_cause(const std::exception& error) {
  std::string_view cause = error.what();
  cause = cause.substr(0, std::min(cause.find("; last read"), cause.find(" parsing '")));
  const std::size_t dash = cause.find(" - ");
  return cause.substr(dash == std::string_view::npos ? cause.find(' ') + 1 : dash + 3);
}

std::string_view skip_json_string(std::string_view json, std::size_t& at) {
  const std::size_t begin = ++at;
  while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2 : 1;
  return json.substr(begin, at - begin);
}

}  // namespace backplane::files
