// Parsing TOML within limits that keep the parser quick and its stack shallow.
#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace backplane::internal {

/// `file` is only named: errors begin with "FILE:LINE:COLUMN: ".
toml::table parse_toml(std::string_view text, const std::filesystem::path& file);

/// "FILE:LINE:COLUMN: ".
std::string place_of(const toml::source_region& source);

}  // namespace backplane::internal
