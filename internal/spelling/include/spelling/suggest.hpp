#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace backplane::internal {

/// `; did you mean "NAME"?` for the known name nearest to a misspelt one, or nothing if none is near.
std::string suggestion(std::string_view unknown, const std::vector<std::string_view>& known);

}  // namespace backplane::internal
