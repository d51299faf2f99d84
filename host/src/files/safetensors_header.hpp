// The start of a safetensors file: a length, and JSON that says where each tensor's bytes are.
#pragma once

#include <backplane/safetensors.hpp>

#include "elements.hpp"
#include "saved_tensors.hpp"

namespace backplane::files {

struct SafetensorsEntry {
  std::string name;
  /// It has no type if its dtype is one that we lack.
  StoredArray array;
  uint64_t bytes = 0;
  std::string foreign_dtype;

  SavedTensor saved(std::function<Tensor(const StoredArray&)> read) const;
};

struct SafetensorsHeader {
  /// In order of name.
  std::vector<SafetensorsEntry> entries;
  Metadata metadata;
};

/// Also checks that the tensors cover the rest of the file exactly, each byte once.
SafetensorsHeader read_safetensors_header(const Source& source);

/// What Python's library writes before these tensors, in this order. Refuses all that could not be read back.
std::string safetensors_header(const NamedTensors& tensors, const Metadata& metadata);

}  // namespace backplane::files
