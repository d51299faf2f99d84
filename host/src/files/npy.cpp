#include <backplane/npy.hpp>

#include "file_system.hpp"
#include "messages.hpp"
#include "npy_header.hpp"

namespace backplane {
namespace {

Tensor read_npy(const files::Source& source) {
  return files::read_elements(source, files::read_npy_header(source, files::MoreArrays::may_follow));
}

}  // namespace

void save_npy(const std::filesystem::path& path, const Tensor& tensor) {
  files::within_file("save_npy", path, [&] {
    const std::string header = files::npy_header(tensor);
    files::replace_file(path, [&](const files::Sink& sink) {
      sink(std::as_bytes(std::span(header)));
      files::write_elements(sink, tensor);
    });
  });
}

Tensor load_npy(const std::filesystem::path& path) {
  return files::within_file("load_npy", path, [&] { return read_npy(files::FileSource(path)); });
}

Tensor parse_npy(std::span<const std::byte> bytes) {
  return files::within("parse_npy", [&] { return read_npy(files::MemorySource(bytes)); });
}

}  // namespace backplane
