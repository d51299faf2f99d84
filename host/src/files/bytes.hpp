// Where the formats' bytes come from and go to.
#pragma once

#include <algorithm>
#include <backplane/error.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace backplane::files {

/// Takes the next bytes of a file, or throws.
using Sink = std::function<void(std::span<const std::byte>)>;

inline uint64_t from_little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) value |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  return value;
}

/// Bytes whose number is known, so that a header's claims can be checked before anything is allocated.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  virtual uint64_t size() const = 0;

  void read(uint64_t offset, std::span<std::byte> into) const {
    require_bytes(offset, into.size(), "the data");
    read_within(offset, into);
  }
  std::string text(uint64_t offset, uint64_t length, const char* what) const {
    require_bytes(offset, length, what);
    std::string result(length, '\0');
    read_within(offset, std::as_writable_bytes(std::span(result)));
    return result;
  }
  /// The first `length` bytes, or all of a shorter source.
  std::string start(uint64_t length) const { return text(0, std::min(length, size()), "the start"); }
  uint64_t little_endian(uint64_t offset, uint64_t length, const char* what) const {
    return from_little_endian(text(offset, length, what));
  }
  void require_bytes(uint64_t offset, uint64_t length, const char* what) const {
    require(offset <= size() && length <= size() - offset, "the file is cut short: ", what, " needs ", length,
            " bytes from byte ", offset, ", but the file has ", size(), " in all");
  }

 private:
  virtual void read_within(uint64_t offset, std::span<std::byte> into) const = 0;
};

class MemorySource final : public Source {
 public:
  explicit MemorySource(std::span<const std::byte> bytes) : bytes_(bytes) {}
  uint64_t size() const override { return bytes_.size(); }

 private:
  void read_within(uint64_t offset, std::span<std::byte> into) const override {
    std::copy_n(bytes_.data() + offset, into.size(), into.data());
  }

  std::span<const std::byte> bytes_;
};

inline std::string little_endian_bytes(uint64_t value, std::size_t length) {
  std::string bytes;
  for (std::size_t i = 0; i < length; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

}  // namespace backplane::files
