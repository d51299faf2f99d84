// Finding the file that a manifest's `library` means.
#pragma once

#include <filesystem>
#include <string>

#include "manifest/manifest.hpp"

namespace backplane::internal {

struct SearchResult {
  /// Canonical; empty if there is none.
  std::filesystem::path file;
  std::string why_not;
};

/// `installed` is the installation's plugin folder, which is tried last but for those of other installations.
SearchResult find_library(const PluginEntry& entry, const std::filesystem::path& installed);

}  // namespace backplane::internal
