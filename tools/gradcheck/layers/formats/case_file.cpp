#include "formats/case_file.hpp"

#include <algorithm>

#include "formats/case_text.hpp"
#include "hints/signatures.hpp"
#include "spelling/suggest.hpp"

namespace backplane::gradcheck {
namespace {

/// Tools that export tables, such as pandas, write null for each member that a case lacks.
void drop_null_members(Json& json) {
  for (auto member = json.begin(); member != json.end();) member = member->is_null() ? json.erase(member) : ++member;
}

void validate_case(const Json& json) {
  const std::vector<std::pair<std::string_view, Json::value_t>> keys{
      {"op", Json::value_t::string},          {"args", Json::value_t::object},
      {"outputs", Json::value_t::array},      {"grads", Json::value_t::object},
      {"grad_outputs", Json::value_t::array}, {"error", Json::value_t::boolean},
      {"note", Json::value_t::string},        {"rtol", Json::value_t::number_float},
      {"atol", Json::value_t::number_float},  {"generator", Json::value_t::string}};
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

std::vector<ReferenceCase> parse_cases(const std::string& file, std::string_view text) {
  std::vector<ReferenceCase> cases;
  for_each_case(file, text, [&](Json json, const std::string& place) {
    drop_null_members(json);
    validate_case(json);
    cases.push_back({json["op"], place, json.contains("note") ? std::optional<std::string>(json["note"]) : std::nullopt,
                     json.contains("outputs"), json.contains("grads"), json.value("error", false), json_line(json)});
  });
  return cases;
}

Call call_from_case(Operator op, std::string_view line) {
  const Json json = Json::parse(line);
  Call call = call_from_json(op, json.at("args"));
  if (json.contains("generator")) {
    call.generator = Operator(json["generator"].get<std::string>());
    require_generator_for(op, *call.generator);
  }
  return call;
}

std::string case_from_call(const Call& call, Elements elements) { return json_line(call_to_json(call, elements)); }

std::string renamed_case(std::string_view line, const std::string& op) {
  Json json = Json::parse(line);
  json["op"] = op;
  return json_line(json);
}

}  // namespace backplane::gradcheck
