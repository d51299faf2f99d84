#include "formats/protocol.hpp"

#include "formats/result_json.hpp"

namespace backplane::gradcheck {
namespace {

Json reference_to_json(const ReferenceCase& reference) {
  Json json{{"op", reference.op},
            {"place", reference.place},
            {"has_outputs", reference.has_outputs},
            {"has_gradients", reference.has_gradients},
            {"must_refuse", reference.must_refuse},
            {"line", reference.line}};
  if (reference.note) json["note"] = *reference.note;
  return json;
}

ReferenceCase reference_from_json(const Json& json) {
  return {json.at("op"),
          json.at("place"),
          json.contains("note") ? std::optional(json["note"].get<std::string>()) : std::nullopt,
          json.at("has_outputs"),
          json.at("has_gradients"),
          json.at("must_refuse"),
          json.at("line")};
}

Json listing_to_json(const Listing& listing) {
  Json operators = Json::array();
  for (const ListedOperator& op : listing.operators)
    operators.push_back({{"name", op.name}, {"qualified_name", op.qualified_name}, {"library", op.library}});
  return {{"operators", operators},
          {"standard_names", listing.standard_names},
          {"found_elsewhere", listing.found_elsewhere},
          {"notes", listing.notes}};
}

Listing listing_from_json(const Json& json) {
  Listing listing{{}, json.at("standard_names"), json.at("found_elsewhere"), json.at("notes")};
  for (const Json& op : json.at("operators"))
    listing.operators.push_back({op.at("name"), op.at("qualified_name"), op.at("library")});
  return listing;
}

}  // namespace

std::string encode_job(const Job& job) {
  Json cases = Json::array();
  for (const ReferenceCase& reference : job.cases) cases.push_back(reference_to_json(reference));
  return json_line({{"task", job.task},
                    {"targets", job.targets},
                    {"op", job.op},
                    {"seed", job.seed},
                    {"effort", job.effort},
                    {"budget", job.budget},
                    {"timeout", job.timeout},
                    {"supervisor", job.supervisor},
                    {"shows_output", job.shows_output},
                    {"cases", cases},
                    {"crash", fault_to_json(job.crash, JsonForm::lossless)},
                    {"crashed_in_search", job.crashed_in_search},
                    {"shrink", job.shrink}});
}

Job decode_job(std::string_view line) {
  const Json json = Json::parse(line);
  Job job{.task = json.at("task"),
          .targets = json.at("targets"),
          .op = json.at("op"),
          .seed = json.at("seed"),
          .effort = json.at("effort"),
          .budget = json.at("budget"),
          .timeout = json.at("timeout"),
          .supervisor = json.at("supervisor"),
          .shows_output = json.at("shows_output"),
          .crash = fault_from_json(json.at("crash")),
          .crashed_in_search = json.at("crashed_in_search"),
          .shrink = json.at("shrink")};
  for (const Json& reference : json.at("cases")) job.cases.push_back(reference_from_json(reference));
  return job;
}

std::string encode_answer(const Answer& answer) {
  Json json;
  if (const auto* listing = std::get_if<Listing>(&answer)) json["listing"] = listing_to_json(*listing);
  if (const auto* result = std::get_if<OperatorResult>(&answer))
    json["result"] = result_to_json(*result, JsonForm::lossless);
  if (const auto* bad = std::get_if<BadInput>(&answer)) json["bad_input"] = bad->message;
  if (std::holds_alternative<Done>(answer)) json["done"] = true;
  return json_line(json);
}

std::optional<Answer> decode_answer(std::string_view line) {
  const Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (json.contains("listing")) return listing_from_json(json["listing"]);
  if (json.contains("result")) return result_from_json(json["result"]);
  if (json.contains("bad_input")) return BadInput{json["bad_input"]};
  if (json.contains("done")) return Done{};
  return std::nullopt;
}

}  // namespace backplane::gradcheck
