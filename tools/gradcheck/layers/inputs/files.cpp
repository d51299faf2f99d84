#include "inputs/files.hpp"

#include "formats/json_report.hpp"
#include "manifest/text_file.hpp"

namespace backplane::gradcheck {
namespace {

// In memory a number takes up to eight times its text, and a case is copied on its way to a worker.
constexpr std::size_t max_case_file_bytes = std::size_t{64} << 20;
// A report holds the case of each finding.
constexpr std::size_t max_report_bytes = std::size_t{1} << 30;

}  // namespace

std::vector<ReferenceCase> read_case_files(const std::vector<std::string>& files) {
  std::vector<ReferenceCase> cases;
  for (const std::string& file : files) {
    for (ReferenceCase& each :
         parse_cases(file, internal::read_text_file(file, max_case_file_bytes, internal::Pipes::read)))
      cases.push_back(std::move(each));
  }
  return cases;
}

Baseline read_baseline(const std::string& file) {
  return baseline_from_report(file, internal::read_text_file(file, max_report_bytes, internal::Pipes::read));
}

}  // namespace backplane::gradcheck
