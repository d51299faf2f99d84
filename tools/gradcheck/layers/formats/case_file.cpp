#include "formats/case_file.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "formats/json.hpp"
#include "manifest/text_file.hpp"
#include "spelling/suggest.hpp"

namespace backplane::gradcheck {
namespace {

// In memory a number takes up to eight times its text, and a case is copied on its way to a worker.
constexpr std::size_t max_case_file_bytes = std::size_t{64} << 20;
// A case nests five deep, and copying a JSON value recurses.
constexpr int max_nesting = 16;
// Each new key is compared with all before it.
constexpr std::size_t max_keys = 1024;

/// For the commonest ways in which a line is almost JSON. `stop` counts the bytes that the parser had read.
std::string_view remedy_for(std::string_view line, std::size_t stop) {
  if (stop > line.size()) return "; a case must stand on one line, and no list goes around the cases";
  const std::string_view rest = line.substr(stop - 1);
  return rest.starts_with("NaN") || rest.starts_with("Infinity") ? R"(; write "nan", "inf" or "-inf", in quotes)" : "";
}

Json parse_case(const std::string& line) {
  std::vector<std::set<std::string>> open_objects;
  const auto watch = [&](int depth, Json::parse_event_t event, Json& parsed) {
    require(depth <= max_nesting, "lists and objects nest more than ", max_nesting, " deep");
    if (event == Json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) open_objects.pop_back();
    if (event != Json::parse_event_t::key) return true;
    const auto& key = parsed.get_ref<const std::string&>();
    require(open_objects.back().insert(key).second, "the key \"", key, "\" stands twice");
    require(open_objects.back().size() <= max_keys, "an object has more than ", max_keys, " keys");
    return true;
  };
  try {
    return Json::parse(line, watch);
  } catch (const Json::parse_error& error) {
    // The parser's own account of the error, which quotes the line and so may be long.
    constexpr std::size_t max_quoted = 240;
    fail("this is not JSON: column ", error.byte, ": ", std::string_view(error.what()).substr(0, max_quoted),
         remedy_for(line, error.byte));
  } catch (const Json::out_of_range&) {
    fail(R"(a number is too large for float64; write "inf" or "-inf")");
  }
}

/// Tools that export tables, such as pandas, write null for each member that a case lacks.
void drop_null_members(Json& json) {
  for (auto member = json.begin(); member != json.end();) member = member->is_null() ? json.erase(member) : ++member;
}

void validate_case(const Json& json) {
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
  // A misspelt key would silently leave its results unchecked. Keys that resemble no known one are ignored.
  for (const auto& [key, value] : json.items()) {
    const std::string hint =
        std::ranges::count(names, key) == 0 && key.size() > 2 ? internal::suggestion(key, names) : "";
    require(hint.empty(), "unknown key \"", key, '"', hint);
  }
  require(json.contains("op") && json.contains("args"), R"(a case needs "op" and "args")");
  require(json.contains("grads") == json.contains("grad_outputs"), R"("grads" and "grad_outputs" go together)");
}

}  // namespace

std::vector<ReferenceCase> read_case_files(const std::vector<std::string>& files) {
  std::vector<ReferenceCase> cases;
  for (const std::string& file : files) {
    std::string text = internal::read_text_file(file, max_case_file_bytes, internal::Pipes::read);
    if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
    std::istringstream lines(text);
    int64_t number = 0;
    for (std::string line; std::getline(lines, line);) {
      const std::string place = message(file, ':', ++number);
      if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
      try {
        Json json = parse_case(line);
        require(json.is_object(), R"(each line must be one case: an object, such as {"op": "sum", "args": {...}})");
        drop_null_members(json);
        validate_case(json);
        cases.push_back(
            {json["op"], place, json.contains("note") ? std::optional<std::string>(json["note"]) : std::nullopt,
             json.contains("outputs"), json.contains("grads"), json.value("error", false), json_line(json)});
      } catch (const Error& error) {
        fail(error.kind(), place, ": ", error.what());
      }
    }
  }
  return cases;
}

Call call_from_case(Operator op, std::string_view line) { return call_from_json(op, Json::parse(line).at("args")); }

std::string case_from_call(const Call& call, Elements elements) { return json_line(call_to_json(call, elements)); }

}  // namespace backplane::gradcheck
