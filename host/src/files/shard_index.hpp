// The index of a sharded checkpoint: {"metadata": {"total_size": 24}, "weight_map": {"bias": "1.safetensors"}}.
#pragma once

#include <backplane/tensor_file.hpp>
#include <filesystem>

#include "bytes.hpp"

namespace backplane::files {

struct ShardIndex {
  /// For each tensor its shard, as a normal relative path that stays within the index's folder.
  std::map<std::string, std::string, std::less<>> shard_of;
  /// Its strings, numbers and bools, as text.
  Metadata metadata;
};

/// Whether a file is named or starts as JSON, and does not start as a safetensors file does.
bool is_shard_index(const Source& source, const std::filesystem::path& path);

ShardIndex read_shard_index(const Source& source);

}  // namespace backplane::files
