#pragma once

#include <filesystem>
#include <string>

namespace backplane::core {

/// A UTF-8 file's text, without a byte-order mark. Errors begin with the path.
std::string read_text_file(const std::filesystem::path& file, std::size_t most_bytes);

}  // namespace backplane::core
