// The reports that the command line sends to files.
#pragma once

#include <functional>

#include "command/options.hpp"
#include "command/output_file.hpp"
#include "report/result.hpp"

namespace backplane::gradcheck {

class ReportFiles {
 public:
  /// Refuses a path that cannot be written, that is an input of the run, or that two options name.
  explicit ReportFiles(const CommandLine& options);

  bool empty() const { return reports_.empty(); }
  /// A report that cannot be written does not stop the others. Returns a message for each such.
  std::vector<std::string> write(const std::vector<OperatorResult>& results, double seconds) const;

 private:
  struct Report {
    std::string_view option;
    OutputFile file;
    std::function<std::string(const std::vector<OperatorResult>& results, double seconds)> text;
  };

  void add(Report report);

  std::vector<Report> reports_;
};

}  // namespace backplane::gradcheck
