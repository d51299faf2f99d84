// Writing a zip archive in one pass.
#pragma once

#include "format.hpp"

namespace backplane::files::zip {

/// It always uses zip64, as NumPy does for each member, and stores no times, so equal contents give equal bytes.
class Writer {
 public:
  Writer(Sink sink, uint64_t method) : sink_(std::move(sink)), method_(method) {}

  /// A member that holds what `write` gives to its sink. The name is UTF-8.
  void add(const std::string& name, const std::function<void(const Sink&)>& write);
  void finish();

 private:
  void append(std::span<const std::byte> bytes);
  void append(const std::string& record) { append(std::as_bytes(std::span(record))); }

  Sink sink_;
  uint64_t method_;
  uint64_t written_ = 0;
  uint64_t members_ = 0;
  std::string directory_;
};

}  // namespace backplane::files::zip
