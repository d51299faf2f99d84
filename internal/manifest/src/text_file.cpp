#include "manifest/text_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <backplane/error.hpp>
#include <cstdio>
#include <cstring>
#include <memory>

#include "manifest/file_kind.hpp"

namespace backplane::internal {
namespace {

/// Stops once it has more than `max_bytes`.
std::string read_bytes(const std::filesystem::path& file, std::size_t max_bytes) {
  // A plain open would wait for ever on a pipe that nothing writes to.
  const int descriptor = open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(descriptor < 0 ? nullptr : fdopen(descriptor, "rb"),
                                                               std::fclose);
  if (!stream || fcntl(descriptor, F_SETFL, 0) != 0) fail(file.string(), ": cannot be read: ", std::strerror(errno));

  constexpr std::size_t chunk = 16384;
  std::string bytes;
  while (bytes.size() <= max_bytes && std::feof(stream.get()) == 0) {
    const std::size_t filled = bytes.size();
    bytes.resize(filled + chunk);
    bytes.resize(filled + std::fread(&bytes[filled], 1, chunk, stream.get()));
    if (std::ferror(stream.get()) != 0) fail(file.string(), ": cannot be read: ", std::strerror(errno));
  }
  return bytes;
}

/// Known by its byte-order mark, or by the nulls that pad its first characters; else empty.
std::string_view wide_encoding(std::string_view text) {
  using namespace std::string_view_literals;
  std::string nulls;
  for (const char c : text.substr(0, 4)) nulls += c == '\0' ? '0' : 'x';
  if (text.starts_with("\xFF\xFE\0\0"sv) || text.starts_with("\0\0\xFE\xFF"sv) || nulls == "x000" || nulls == "000x")
    return "UTF-32";
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") || nulls == "x0x0" || nulls == "0x0x")
    return "UTF-16";
  return "";
}

}  // namespace

std::string read_text_file(const std::filesystem::path& file, std::size_t max_bytes, Pipes pipes) {
  std::error_code ignored;
  const bool from_pipe = pipes == Pipes::read && std::filesystem::is_fifo(file, ignored);
  const std::string problem = from_pipe ? "" : why_unreadable(file);
  require(problem.empty(), file.string(), ": ", problem);

  std::string text = read_bytes(file, max_bytes);
  require(text.size() <= max_bytes, file.string(), ": is larger than the limit of ", max_bytes >> 20, " MiB");
  require(!from_pipe || !text.empty(), file.string(), ": is a pipe that nothing writes to");
  const std::string_view encoding = wide_encoding(text);
  require(encoding.empty(), file.string(), ":1:1: the file is ", encoding, "; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  if (const std::size_t null = text.find('\0'); null != std::string::npos)
    fail(place_in_text(file, text, null), "the file has a null byte, so it is not text");
  return text;
}

std::string place_in_text(const std::filesystem::path& file, std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  const auto begins_character = [](char c) { return (static_cast<unsigned char>(c) & 0xC0) != 0x80; };
  return message(file.string(), ':', std::ranges::count(before, '\n') + 1, ':',
                 std::ranges::count_if(before.substr(before.rfind('\n') + 1), begins_character) + 1, ": ");
}

}  // namespace backplane::internal
