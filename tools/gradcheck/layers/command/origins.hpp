// A library's name may resolve to another file than its author has in mind, such as an installed one of that name.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace backplane::gradcheck {

/// The paths of the targets' libraries that are neither beside their manifest nor in its build/.
std::set<std::string> libraries_from_elsewhere(const std::vector<std::string>& targets);

}  // namespace backplane::gradcheck
