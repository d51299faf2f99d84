#include "command/origins.hpp"

#include <backplane/registry.hpp>

#include "manifest/search.hpp"

namespace backplane::gradcheck {

std::set<std::string> libraries_from_elsewhere(const std::vector<std::string>& targets) {
  using std::filesystem::path;
  const path installed = path(standard_manifest()).parent_path();
  std::set<std::string> files;
  for (const std::string& target : targets) {
    for (const internal::PluginEntry& entry : internal::read_manifest(target, internal::HintFiles::skip).plugins) {
      const path file = internal::find_library(entry, installed).file;
      if (file.empty()) continue;
      const path beside = entry.manifest.parent_path();
      const auto same_as = [&](const path& other) {
        std::error_code missing;
        return std::filesystem::equivalent(file, other, missing);
      };
      // The first is for a library that is given by its path.
      if (same_as(beside / entry.library) || same_as(beside / file.filename()) ||
          same_as(beside / "build" / file.filename()))
        continue;
      files.insert(file.string());
    }
  }
  return files;
}

}  // namespace backplane::gradcheck
