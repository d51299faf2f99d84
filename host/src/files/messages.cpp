#include "messages.hpp"

#include <algorithm>

namespace backplane::files {

std::string in_quotes(std::string_view text) {
  constexpr std::size_t max_length = 200;
  constexpr std::string_view digits = "0123456789abcdef";
  std::size_t length = std::min(text.size(), max_length);
  // Never cuts inside a UTF-8 character.
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  std::string shown = "\"";
  for (const char c : text.substr(0, length)) {
    const auto code = static_cast<unsigned char>(c);
    shown += code < ' ' || code == 0x7F ? message("\\x", digits[code / 16], digits[code % 16]) : message(c);
  }
  return shown + (length < text.size() ? "...\"" : "\"");
}

std::string_view likely_format(std::string_view start) {
  if (start.starts_with("\x93NUMPY")) return "a .npy file, which load_npy reads";
  if (start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06")) {
    return "a zip archive, such as an .npz file, which load_npz reads, or one from torch.save";
  }
  if (start.starts_with("version https:")) return "a Git LFS pointer, whose data has not been fetched";
  if (start.size() > 8 && start.substr(5, 4) == std::string_view("\0\0\0{", 4)) {
    return "a safetensors file, which load_safetensors reads";
  }
  if (start.starts_with('{')) return "JSON, such as a checkpoint's index, which is read only through its path";
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) return "a Python pickle";
  if (start.starts_with("\x1f\x8b")) return "a gzip file, which must be unpacked first";
  return {};
}

}  // namespace backplane::files
