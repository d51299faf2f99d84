// The records of a zip archive. Each member is a local header and its data. A directory of all members follows them,
// and a last record says where that begins. Zip64 adds a wider copy of each number that outgrows its field.
//
// zlib deflates and sums. libzip would load OpenSSL into every host, and Debian's minizip misreads zip64 sizes.
#pragma once

#include <zlib.h>

#include <string>
#include <string_view>

#include "files/bytes.hpp"

namespace backplane::files::zip {

inline constexpr std::string_view local_header_mark = "PK\3\4";
inline constexpr std::string_view descriptor_mark = "PK\7\x8";
inline constexpr std::string_view directory_entry_mark = "PK\1\2";
inline constexpr std::string_view end64_mark = "PK\6\6";
inline constexpr std::string_view locator64_mark = "PK\6\7";
inline constexpr std::string_view end_mark = "PK\5\6";

/// The tag of the extra field with a member's wide numbers, and what then stands in their narrow fields.
inline constexpr uint64_t zip64_tag = 1;
inline constexpr uint64_t see_zip64 = 0xFFFFFFFF;

/// Methods of compression.
inline constexpr uint64_t stored = 0;
inline constexpr uint64_t deflated = 8;

inline constexpr uint64_t max_members = 1'000'000;
inline constexpr uint64_t max_directory_bytes = 100'000'000;

/// zlib counts bytes in 32 bits, so all passes through it in pieces.
inline constexpr std::size_t piece_bytes = 256 << 10;

struct Member {
  std::string name;
  uint64_t method = stored;
  bool is_encrypted = false;
  uint64_t checksum = 0;
  uint64_t packed_size = 0;
  uint64_t size = 0;
  /// Of its local header.
  uint64_t offset = 0;
  /// Where the next member or the directory begins.
  uint64_t limit = 0;
};

inline uint64_t extend_checksum(uint64_t checksum, std::span<const std::byte> bytes) {
  return bytes.empty() ? checksum : crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace backplane::files::zip
