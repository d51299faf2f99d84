// The reports that go to files.
#pragma once

#include "cases/json.hpp"

namespace backplane::gradcheck {

std::string json_report(const std::vector<Json>& records, uint64_t seed);
std::string junit_report(const std::vector<Json>& records);
std::string html_report(const std::vector<Json>& records, uint64_t seed);
/// One reference case for each finding.
std::string failures_as_cases(const std::vector<Json>& records);

/// A file that is tried before the run, so that a bad path costs no waiting, and keeps its old contents until the
/// new ones are whole. An empty path stands for no file.
class OutputFile {
 public:
  /// Refuses to be one of `inputs`, which are files or folders that hold an ops.toml.
  OutputFile(std::string path, const std::vector<std::string>& inputs);

  bool wanted() const { return !path_.empty(); }
  void write(const std::string& text) const;

 private:
  std::string path_;
};

}  // namespace backplane::gradcheck
