// Finding the files that a manifest's `include` means.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace backplane::internal {

/// One serves a manifest and all that it includes, and bounds the paths that are looked at for them together.
class IncludeFinder {
 public:
  struct Found {
    /// Sorted. A plain path is here whether it exists or not.
    std::vector<std::filesystem::path> files;
    bool by_pattern = false;
  };

  /// `include` is a path or a shell pattern, relative to `folder`.
  Found find(const std::filesystem::path& folder, const std::string& include);

 private:
  void count_path();
  void add_matches(const std::filesystem::path& folder, const std::string& part,
                   std::vector<std::filesystem::path>& matches);

  std::size_t paths_seen_ = 0;
};

}  // namespace backplane::internal
