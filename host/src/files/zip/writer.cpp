#include "writer.hpp"

#include <vector>

#include "files/messages.hpp"

namespace backplane::files::zip {
namespace {

/// The version of the format that brought zip64.
constexpr uint64_t version_needed = 45;

std::string u16(uint64_t value) { return little_endian_bytes(value, 2); }
std::string u32(uint64_t value) { return little_endian_bytes(value, 4); }
std::string u64(uint64_t value) { return little_endian_bytes(value, 8); }

/// The fields that a local header and an entry of the directory have in common.
std::string shared_fields(const Member& member, std::size_t extra_bytes) {
  constexpr uint64_t sizes_follow_the_data = 1U << 3U;
  constexpr uint64_t name_is_utf8 = 1U << 11U;
  constexpr uint64_t first_of_january_1980 = (1U << 5U) | 1U;
  return message(u16(version_needed), u16(sizes_follow_the_data | name_is_utf8), u16(member.method), u16(0),
                 u16(first_of_january_1980), u32(member.checksum), u32(see_zip64), u32(see_zip64),
                 u16(member.name.size()), u16(extra_bytes));
}

std::string zip64_field(const std::string& numbers) { return u16(zip64_tag) + u16(numbers.size()) + numbers; }

std::string local_header(const Member& member) {
  const std::string extra = zip64_field(u64(0) + u64(0));
  return message(local_header_mark, shared_fields(member, extra.size()), member.name, extra);
}

std::string directory_entry(const Member& member) {
  const std::string extra = zip64_field(u64(member.size) + u64(member.packed_size) + u64(member.offset));
  // It has no comment, is on disk 0, and has no attributes.
  return message(directory_entry_mark, u16(version_needed), shared_fields(member, extra.size()), u16(0), u16(0), u16(0),
                 u32(0), u32(see_zip64), member.name, extra);
}

class Deflater {
 public:
  explicit Deflater(Sink sink) : sink_(std::move(sink)) {
    constexpr int default_memory_level = 8;
    if (deflateInit2(&zlib_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, default_memory_level, Z_DEFAULT_STRATEGY) !=
        Z_OK)
      throw std::bad_alloc();
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { deflateEnd(&zlib_); }

  /// zlib's output depends on how its input is divided, so it gets whole pieces however they arrive.
  void add(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const std::size_t count = std::min(bytes.size(), piece_bytes - piece_.size());
      piece_.insert(piece_.end(), bytes.data(), bytes.data() + count);
      bytes = bytes.subspan(count);
      if (piece_.size() == piece_bytes) deflate_piece(Z_NO_FLUSH);
    }
  }
  void finish() { deflate_piece(Z_FINISH); }

 private:
  void deflate_piece(int flush) {
    zlib_.next_in = reinterpret_cast<Bytef*>(piece_.data());
    zlib_.avail_in = piece_.size();
    for (bool is_full = true; is_full; is_full = zlib_.avail_out == 0) {
      zlib_.next_out = reinterpret_cast<Bytef*>(packed_.data());
      zlib_.avail_out = packed_.size();
      deflate(&zlib_, flush);
      sink_(std::span(packed_).first(packed_.size() - zlib_.avail_out));
    }
    piece_.clear();
  }

  Sink sink_;
  z_stream zlib_{};
  std::vector<std::byte> piece_;
  std::vector<std::byte> packed_ = std::vector<std::byte>(32 << 10);
};

}  // namespace

void Writer::append(std::span<const std::byte> bytes) {
  sink_(bytes);
  written_ += bytes.size();
}

void Writer::add(const std::string& name, const std::function<void(const Sink&)>& write) {
  if (name.size() > 0xFFFF || name.find('\0') != std::string::npos)
    fail("the name ", in_quotes(name),
         " has a null character, or is longer than the 65535 bytes that an archive allows");
  require(++members_ <= max_members, "an archive has at most ", max_members, " members");
  Member member{.name = name, .method = method_, .offset = written_};
  append(local_header(member));

  const uint64_t begin = written_;
  const Sink to_archive = [this](std::span<const std::byte> bytes) { append(bytes); };
  const auto write_to = [&](const Sink& next) {
    write([&](std::span<const std::byte> bytes) {
      member.checksum = extend_checksum(member.checksum, bytes);
      member.size += bytes.size();
      next(bytes);
    });
  };
  if (method_ == stored) {
    write_to(to_archive);
  } else {
    Deflater deflater(to_archive);
    write_to([&](std::span<const std::byte> bytes) { deflater.add(bytes); });
    deflater.finish();
  }
  member.packed_size = written_ - begin;
  append(message(descriptor_mark, u32(member.checksum), u64(member.packed_size), u64(member.size)));
  directory_ += directory_entry(member);
  require(directory_.size() <= max_directory_bytes, "an archive's directory has at most ", max_directory_bytes,
          " bytes");
}

void Writer::finish() {
  const uint64_t offset = written_;
  append(directory_);
  // NumPy knows an empty archive by its starting with the last record.
  if (members_ > 0) {
    const std::string record = message(u16(version_needed), u16(version_needed), u32(0), u32(0), u64(members_),
                                       u64(members_), u64(directory_.size()), u64(offset));
    append(message(end64_mark, u64(record.size()), record, locator64_mark, u32(0), u64(written_), u32(1)));
  }
  const std::string count = u16(std::min<uint64_t>(members_, 0xFFFF));
  append(message(end_mark, u16(0), u16(0), count, count, u32(directory_.size()), u32(std::min(offset, see_zip64)),
                 u16(0)));
}

}  // namespace backplane::files::zip
