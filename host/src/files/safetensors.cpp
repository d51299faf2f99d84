#include <backplane/safetensors.hpp>

#include "checkpoint.hpp"
#include "file_system.hpp"
#include "messages.hpp"
#include "safetensors_header.hpp"
#include "ties.hpp"

namespace backplane {
namespace {

void write_safetensors(const std::filesystem::path& path, NamedTensors tensors, const Metadata& metadata) {
  files::require_defined(tensors);
  // Wider types first, which keeps every tensor aligned, and then by name: the order of Python's library.
  std::ranges::sort(tensors, {}, [](const NamedTensor& named) {
    return std::pair(&files::stored_type_of(named.tensor.dtype()), std::string_view(named.name));
  });
  const std::string header = files::safetensors_header(tensors, metadata);
  files::replace_file(path, [&](const files::Sink& sink) {
    sink(std::as_bytes(std::span(header)));
    for (const NamedTensor& named : tensors) files::write_elements(sink, named.tensor);
  });
}

/// Notes in `metadata` where each of the others went, unless it already has that key.
NamedTensors without_ties(const NamedTensors& given, Metadata& metadata) {
  const NamedTensors named = files::in_order_of_name(given);
  std::vector<Tensor> tensors;
  for (const NamedTensor& each : named) tensors.push_back(each.tensor);
  const std::vector<std::size_t> holders = files::find_holders(tensors, tensors.size());
  NamedTensors kept;
  for (std::size_t i = 0; i < named.size(); ++i) {
    if (holders[i] == i) {
      kept.push_back(named[i]);
    } else {
      metadata.emplace(named[i].name, named[holders[i]].name);
    }
  }
  return kept;
}

}  // namespace

void save_safetensors(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata) {
  files::within_file("save_safetensors", path, [&] { write_safetensors(path, tensors, metadata); });
}

void save_model(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata) {
  files::within_file("save_model", path, [&] {
    Metadata with_ties = metadata;
    NamedTensors kept = without_ties(tensors, with_ties);
    write_safetensors(path, std::move(kept), with_ties);
  });
}

Safetensors load_safetensors(const std::filesystem::path& path) {
  return files::within_file("load_safetensors", path, [&] { return files::read_all(files::open_checkpoint(path)); });
}

Safetensors parse_safetensors(std::span<const std::byte> bytes) {
  return files::within("parse_safetensors", [&] {
    return files::read_all(files::open_safetensors(std::make_shared<files::MemorySource>(bytes)));
  });
}

Metadata load_safetensors_metadata(const std::filesystem::path& path) {
  return files::within_file("load_safetensors_metadata", path, [&] { return files::open_checkpoint(path).metadata; });
}

}  // namespace backplane
