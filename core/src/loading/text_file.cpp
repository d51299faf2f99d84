#include "loading/text_file.hpp"

#include <array>
#include <backplane/error.hpp>
#include <cstring>
#include <fstream>

namespace backplane::core {

std::string read_text_file(const std::filesystem::path& file, std::size_t most_bytes) {
  std::error_code ignored;
  require(!std::filesystem::is_directory(file, ignored), file.string(), ": is a folder, not a file");
  std::ifstream stream(file, std::ios::binary);
  if (!stream.is_open()) fail(file.string(), ": cannot be read: ", std::strerror(errno));

  std::string text;
  std::array<char, 16384> chunk{};
  while (stream.read(chunk.data(), chunk.size()).gcount() > 0) {
    text.append(chunk.data(), static_cast<std::size_t>(stream.gcount()));
    require(text.size() <= most_bytes, file.string(), ": is larger than the limit of ", most_bytes >> 20, " MiB");
  }
  require(!stream.bad(), file.string(), ": cannot be read to its end");

  const bool has_utf16_mark = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
  const bool alternates_nulls = text.size() >= 4 && (text[0] == 0) != (text[1] == 0) &&
                                (text[0] == 0) == (text[2] == 0) && (text[1] == 0) == (text[3] == 0);
  require(!has_utf16_mark && !alternates_nulls, file.string(), ":1:1: the file is UTF-16; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

}  // namespace backplane::core
