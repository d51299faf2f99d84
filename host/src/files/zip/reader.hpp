// Reading a zip archive.
#pragma once

#include <memory>
#include <vector>

#include "format.hpp"

namespace backplane::files::zip {

std::vector<Member> read_directory(const Source& archive);

/// A member's contents, unpacked as they are read. Beyond its first bytes, reads must come in order and leave no gap.
/// Its size is one that its data could unpack to, and shares no byte of the archive with another member.
class MemberSource final : public Source {
 public:
  MemberSource(const Source& archive, const Member& member);
  ~MemberSource() override;

  uint64_t size() const override { return size_; }
  /// Reads what is left, and compares the checksum.
  void require_intact() const;

 private:
  class Stream;

  void read_within(uint64_t offset, std::span<std::byte> into) const override;

  uint64_t size_;
  std::unique_ptr<Stream> stream_;
  std::vector<std::byte> first_bytes_;
};

}  // namespace backplane::files::zip
