#include "report/files.hpp"

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "report/text.hpp"

namespace backplane::gradcheck {

namespace fs = std::filesystem;

std::string junit_report(const std::vector<OperatorResult>& results) {
  const std::string counts = message(
      "tests=\"", results.size(), "\" failures=\"", count_verdict(results, Verdict::fail), "\" errors=\"",
      count_verdict(results, Verdict::undecided), "\" skipped=\"", count_verdict(results, Verdict::skipped), '"');
  std::string xml = message("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites ", counts,
                            ">\n<testsuite name=\"gradcheck\" ", counts, ">\n");
  for (const OperatorResult& result : results) {
    xml += R"(<testcase classname="gradcheck" name=")" + escaped(result.name) + "\">";
    std::string body;
    for (const OperatorFinding& finding : result.findings)
      body += finding_title(finding) + '\n' + finding_body(finding) + '\n';
    for (const std::string& note : result.summary.notes) body += note + '\n';
    if (result.summary.verdict == Verdict::fail) {
      const Fault& first = result.findings.at(0).fault;
      xml += message("<failure type=\"", name_of(first.kind), "\" message=\"", escaped(explained_message(first)), "\">",
                     escaped(body), "</failure>");
    } else if (result.summary.verdict == Verdict::undecided) {
      xml += R"(<error type="undecided" message="The gradient could not be judged">)" + escaped(body) + "</error>";
    } else if (result.summary.verdict == Verdict::skipped) {
      xml += "<skipped message=\"" + escaped(result_summary(result)) + "\"/>";
    }
    xml += "</testcase>\n";
  }
  return xml + "</testsuite>\n</testsuites>\n";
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
