#include "cases/case_file.hpp"

#include <algorithm>
#include <sstream>

#include "loading/text_file.hpp"
#include "suggest.hpp"

namespace backplane::gradcheck {
namespace {

constexpr std::size_t most_case_file_bytes = std::size_t{512} << 20;
// A case nests five deep, and copying a JSON value recurses.
constexpr int most_nesting = 16;

Json parse_case(const std::string& line) {
  const auto limit_depth = [](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    require(depth <= most_nesting, "lists and objects nest more than ", most_nesting, " deep");
    return true;
  };
  try {
    return Json::parse(line, limit_depth);
  } catch (const Json::exception& error) {
    const std::string_view text = error.what();
    const std::size_t column = text.find("column");
    fail("this is not JSON: ", text.substr(column != std::string_view::npos ? column : text.find("] ") + 2, 200));
  }
}

void validate_case(const Json& json) {
  require(json.is_object(), R"(a case must be an object, such as {"op": "sum", "args": {...}})");
  const std::vector<std::pair<std::string_view, Json::value_t>> keys{
      {"op", Json::value_t::string},    {"args", Json::value_t::object},        {"outputs", Json::value_t::array},
      {"grads", Json::value_t::object}, {"grad_outputs", Json::value_t::array}, {"error", Json::value_t::boolean},
      {"note", Json::value_t::string},  {"rtol", Json::value_t::number_float},  {"atol", Json::value_t::number_float}};
  std::vector<std::string_view> names;
  for (const auto& [name, type] : keys) {
    names.push_back(name);
    if (!json.contains(name)) continue;
    const Json& value = json[std::string(name)];
    const bool right = type == Json::value_t::number_float ? value.is_number() && value >= 0 : value.type() == type;
    require(right, '"', name, "\" must be of the type ", Json(type).type_name(),
            type == Json::value_t::number_float ? ", and not negative" : "");
  }
  // A misspelt key would silently leave its results unchecked. Keys that resemble none are the writer's own.
  for (const auto& [key, value] : json.items()) {
    const std::string hint = std::ranges::count(names, key) == 0 && key.size() > 2 ? core::suggestion(key, names) : "";
    require(hint.empty(), "unknown key \"", key, '"', hint);
  }
  require(json.contains("op") && json.contains("args"), R"(a case needs "op" and "args")");
  require(json.contains("grads") == json.contains("grad_outputs"), R"("grads" and "grad_outputs" go together)");
}

}  // namespace

std::map<std::string, std::vector<Json>> read_case_files(const std::vector<std::string>& files) {
  std::map<std::string, std::vector<Json>> cases;
  for (const std::string& file : files) {
    std::string text = core::read_text_file(file, most_case_file_bytes);
    if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
    std::istringstream lines(text);
    int64_t number = 0;
    for (std::string line; std::getline(lines, line);) {
      const std::string place = message(file, ':', ++number);
      if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
      try {
        Json json = parse_case(line);
        validate_case(json);
        json["place"] = place;
        const auto op = json["op"].get<std::string>();
        cases[op].push_back(std::move(json));
      } catch (const Error& error) {
        fail(place, ": ", error.what());
      }
    }
  }
  return cases;
}

}  // namespace backplane::gradcheck
