// Reading files and replacing them atomically. All that is specific to POSIX is here and in file_system.cpp.
#pragma once

#include <array>
#include <filesystem>

#include "bytes.hpp"

namespace backplane::files {

/// An open file or folder, or a negative number for none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(-1); }

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  void reset(int number);

 private:
  int number_;
};

/// A regular file. A save to the same path meanwhile does not change what this reads.
class FileSource final : public Source {
 public:
  explicit FileSource(const std::filesystem::path& path);
  uint64_t size() const override { return size_; }

  /// Differs once the path has been replaced or written.
  using Version = std::array<uint64_t, 4>;
  const Version& version() const { return version_; }

 private:
  void read_within(uint64_t offset, std::span<std::byte> into) const override;

  Descriptor file_;
  uint64_t size_ = 0;
  Version version_{};
};

/// Makes `path`, or the file that it links to, hold what `write` gives to its sink. The change is atomic, and is on
/// the disk when this returns. A file that was there keeps its permissions.
void replace_file(const std::filesystem::path& path, const std::function<void(const Sink&)>& write);

}  // namespace backplane::files
