#include "report/files.hpp"

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "report/text.hpp"

namespace backplane::gradcheck {

namespace fs = std::filesystem;

std::string json_report(const std::vector<Json>& records, uint64_t seed) {
  // One operator a line: readable, and not a line for each number.
  std::string text = message(R"({"format": 1, "seed": )", seed, R"(, "operators": [)");
  for (const Json& record : records) text += (&record == records.data() ? "\n" : ",\n") + json_line(record);
  return text + "\n]}\n";
}

std::string junit_report(const std::vector<Json>& records) {
  const std::string counts =
      message("tests=\"", records.size(), "\" failures=\"", count_verdict(records, "fail"), "\" errors=\"",
              count_verdict(records, "undecided"), "\" skipped=\"", count_verdict(records, "skipped"), '"');
  std::string xml = message("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites ", counts,
                            ">\n<testsuite name=\"gradcheck\" ", counts, ">\n");
  for (const Json& record : records) {
    xml += R"(<testcase classname="gradcheck" name=")" + escaped(record["name"].get<std::string>()) + "\">";
    std::string body;
    for (const Json& finding : record["findings"]) body += finding_title(finding) + '\n' + finding_body(finding) + '\n';
    for (const Json& note : record["notes"]) body += note.get<std::string>() + '\n';
    if (record["verdict"] == "fail") {
      const Json& first = record["findings"][0];
      xml += message("<failure type=\"", escaped(first["kind"].get<std::string>()), "\" message=\"",
                     escaped(first["message"].get<std::string>()), "\">", escaped(body), "</failure>");
    } else if (record["verdict"] == "undecided") {
      xml += R"(<error type="undecided" message="The gradient could not be judged">)" + escaped(body) + "</error>";
    } else if (record["verdict"] == "skipped") {
      xml += "<skipped message=\"" + escaped(record_summary(record)) + "\"/>";
    }
    xml += "</testcase>\n";
  }
  return xml + "</testsuite>\n</testsuites>\n";
}

std::string failures_as_cases(const std::vector<Json>& records) {
  std::string lines;
  for (const Json& record : records) {
    for (const Json& finding : record["findings"]) {
      if (!finding.contains("case")) continue;
      Json saved = finding["case"];
      if (!saved.contains("note"))
        saved["note"] = finding["kind"].get<std::string>() + ": " + finding["subject"].get<std::string>();
      lines += json_line(saved) + '\n';
    }
  }
  return lines;
}

OutputFile::OutputFile(std::string path, const std::vector<std::string>& inputs) : path_(std::move(path)) {
  if (!wanted()) return;
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  require(fs::status_known(status), "cannot write ", path_, ": ", error.message());
  require(!fs::is_directory(status), "cannot write ", path_, ": it is a folder");
  for (const fs::path input : inputs) {
    require(!fs::equivalent(path_, fs::is_directory(input, error) ? input / "ops.toml" : input, error), "cannot write ",
            path_, ": it is an input of this run");
  }
  const fs::path existing = fs::exists(status) ? fs::path(path_) : fs::absolute(path_).parent_path();
  if (access(existing.c_str(), W_OK) != 0) fail("cannot write ", path_, ": ", std::strerror(errno));
}

void OutputFile::write(const std::string& text) const {
  // A device, a pipe or a link is written through, not replaced.
  const fs::file_type type = fs::symlink_status(path_).type();
  const bool replaces = type == fs::file_type::regular && access(fs::absolute(path_).parent_path().c_str(), W_OK) == 0;
  const std::string written = replaces ? message(path_, '.', getpid(), ".new") : path_;
  std::ofstream file(written, std::ios::binary);
  file << text;
  file.close();
  if (!file) {
    const std::string reason = std::strerror(errno);
    if (replaces) fs::remove(written);
    fail("cannot write ", path_, ": ", reason);
  }
  if (replaces) fs::rename(written, path_);
}

}  // namespace backplane::gradcheck
