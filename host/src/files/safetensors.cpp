#include <backplane/safetensors.hpp>

#include "file_system.hpp"
#include "messages.hpp"
#include "safetensors_header.hpp"
#include "spelling/suggest.hpp"

namespace backplane {
namespace {

Safetensors read_safetensors(const files::Source& source) {
  files::SafetensorsHeader header = files::read_safetensors_header(source);
  Safetensors file{{}, std::move(header.metadata)};
  for (const files::SafetensorsEntry& entry : header.entries) {
    file.tensors.push_back(
        {entry.name, files::within_tensor(entry.name, [&] { return files::read_elements(source, entry.array); })});
  }
  return file;
}

/// Wider types first, which keeps every tensor aligned, and then by name: the order of Python's library.
NamedTensors in_file_order(NamedTensors tensors) {
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) fail("tensor ", files::in_quotes(name), " is undefined");
  }
  std::ranges::sort(tensors, {}, [](const NamedTensor& named) {
    return std::pair(&files::stored_type_of(named.tensor.dtype()), std::string_view(named.name));
  });
  return tensors;
}

}  // namespace

bool Safetensors::contains(std::string_view name) const {
  return std::ranges::find(tensors, name, &NamedTensor::name) != tensors.end();
}

Tensor Safetensors::operator[](std::string_view name) const {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  if (found != tensors.end()) return found->tensor;
  std::vector<std::string_view> known;
  for (const NamedTensor& named : tensors) known.emplace_back(named.name);
  fail("the file has no tensor named ", files::in_quotes(name), internal::suggestion(name, known));
}

void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata) {
  files::within_file("save_safetensors", path, [&] {
    const NamedTensors ordered = in_file_order(tensors);
    const std::string header = files::safetensors_header(ordered, metadata);
    files::replace_file(path, [&](const files::Sink& sink) {
      sink(std::as_bytes(std::span(header)));
      for (const NamedTensor& named : ordered) files::write_elements(sink, named.tensor);
    });
  });
}

Safetensors load_safetensors(const std::filesystem::path& path) {
  return files::within_file("load_safetensors", path, [&] { return read_safetensors(files::FileSource(path)); });
}

Safetensors parse_safetensors(std::span<const std::byte> bytes) {
  return files::within("parse_safetensors", [&] { return read_safetensors(files::MemorySource(bytes)); });
}

Metadata load_safetensors_metadata(const std::filesystem::path& path) {
  return files::within_file("load_safetensors_metadata", path,
                            [&] { return files::read_safetensors_header(files::FileSource(path)).metadata; });
}

}  // namespace backplane
