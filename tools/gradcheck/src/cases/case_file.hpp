#pragma once

#include <map>
#include <string>
#include <vector>

#include "cases/json.hpp"

namespace backplane::gradcheck {

/// The cases of JSON Lines files, by operator. Each has gained "place", which is "FILE:LINE".
/// Errors begin with that place. What is inside `args` and the tensors is not looked at yet.
std::map<std::string, std::vector<Json>> read_case_files(const std::vector<std::string>& files);

}  // namespace backplane::gradcheck
