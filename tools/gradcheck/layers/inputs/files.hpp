// The JSON files that the command line and manifests name. Errors begin with a place.
#pragma once

#include "formats/case_file.hpp"
#include "report/baseline.hpp"

namespace backplane::gradcheck {

/// In the order of the files. The arguments and tensors are not yet validated.
std::vector<ReferenceCase> read_case_files(const std::vector<std::string>& files);

/// From the JSON report of an earlier run.
Baseline read_baseline(const std::string& file);

}  // namespace backplane::gradcheck
