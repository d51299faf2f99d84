#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace backplane::internal {

enum class Pipes : bool { refused, read };

/// A UTF-8 file's text, without a byte-order mark, and with LF if its lines end in CR alone. Errors begin with the
/// path.
std::string read_text_file(const std::filesystem::path& file, std::size_t max_bytes, Pipes pipes = Pipes::refused);

/// "FILE:LINE:COLUMN: " for a byte of such a text.
std::string place_in_text(const std::filesystem::path& file, std::string_view text, std::size_t offset);

}  // namespace backplane::internal
