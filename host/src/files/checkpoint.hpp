// Opening a safetensors checkpoint: one file, shards with their index, or a folder with either.
#pragma once

#include <filesystem>
#include <memory>

#include "bytes.hpp"
#include "saved_tensors.hpp"

namespace backplane::files {

/// These read and check every header, and no element.
SavedTensors open_checkpoint(const std::filesystem::path& path);
SavedTensors open_safetensors(const std::shared_ptr<const Source>& source);

}  // namespace backplane::files
