// Finding the cases in a file's text, however they are laid out, and parsing each as Python's json module would.
#pragma once

#include <functional>

#include "formats/json.hpp"

namespace backplane::gradcheck {

/// Calls `visit` with each case and its place: "FILE:LINE", and then ":COLUMN" if it does not begin its line. The text
/// is a series of JSON objects, or of lists of them. All errors, those of `visit` too, begin with a place.
void for_each_case(const std::string& file, std::string_view text,
                   const std::function<void(Json json, const std::string& place)>& visit);

}  // namespace backplane::gradcheck
