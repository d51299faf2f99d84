// The reports that go to files.
#pragma once

#include "report/result.hpp"

namespace backplane::gradcheck {

std::string junit_report(const std::vector<OperatorResult>& results, double seconds);
std::string html_report(const std::vector<OperatorResult>& results, uint64_t seed);

}  // namespace backplane::gradcheck
