#include "report/text.hpp"

#include <algorithm>

#include "method/text.hpp"

namespace backplane::gradcheck {

std::string printable(std::string_view text) {
  std::string clean;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = [&](std::size_t ahead) {
      return i + ahead < text.size() ? static_cast<unsigned char>(text[i + ahead]) : 0;
    };
    const bool low_control = (byte(0) < 0x20 && byte(0) != '\n') || byte(0) == 0x7F;
    const bool high_control = byte(0) == 0xC2 && byte(1) >= 0x80 && byte(1) < 0xA0;
    const bool non_character = byte(0) == 0xEF && byte(1) == 0xBF && byte(2) >= 0xBE;
    i += high_control ? 1 : non_character ? 2 : 0;
    clean += low_control || high_control || non_character ? std::string("\uFFFD") : std::string(1, text[i]);
  }
  return clean;
}

std::string escaped(std::string_view text) {
  std::string markup;
  for (const char c : printable(text)) {
    markup += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : std::string(1, c);
  }
  return markup;
}

std::string finding_title(const Json& finding) {
  const std::string dtype = finding.value("dtype", "");
  const auto subject = finding["subject"].get<std::string>();
  return (dtype.empty() ? "" : dtype + "  ") + subject.substr(subject.starts_with("the ") ? 4 : 0);
}

std::string finding_body(const Json& finding) {
  std::string text;
  for (const Json& line : finding["details"]) text += line.get<std::string>() + '\n';
  return text + finding["message"].get<std::string>() + "\nAgain: " + finding["again"].get<std::string>();
}

std::string record_summary(const Json& record) {
  const auto cases = record["cases"].get<int64_t>();
  if (record["verdict"] == "skipped") return record["notes"][0];
  std::string text = message(cases, cases == 1 ? " case" : " cases");
  if (record["failed"] > 0) text += message(", ", record["failed"].get<int64_t>(), " failed");
  if (!record["sensitivity"].is_null()) text += ", to " + number_text(record["sensitivity"], 1);
  if (record["verdict"] == "pass" && record["order"] > 0)
    text += record["order"] == 2 ? ", second order" : ", first order";
  return text;
}

int64_t count_verdict(const std::vector<Json>& records, const char* verdict) {
  return std::ranges::count_if(records, [&](const Json& record) { return record["verdict"] == verdict; });
}

std::string totals_text(const std::vector<Json>& records) {
  std::string text = message(count_verdict(records, "pass"), " passed");
  for (const auto& [verdict, word] :
       {std::pair{"fail", "failed"}, {"undecided", "undecided"}, {"skipped", "skipped"}}) {
    if (const int64_t count = count_verdict(records, verdict); count > 0) text += message(", ", count, ' ', word);
  }
  return text;
}

}  // namespace backplane::gradcheck
