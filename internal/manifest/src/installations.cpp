#include "manifest/installations.hpp"

#include <fstream>
#include <set>
#include <string>

#include "manifest/file_kind.hpp"

namespace backplane::internal {

namespace fs = std::filesystem;

std::vector<fs::path> other_plugin_folders(const fs::path& installed) {
  // The loader's own list has paths that are relative to a working folder of the past.
  std::ifstream mappings("/proc/self/maps");
  std::set<fs::path> library_folders;
  for (std::string line; std::getline(mappings, line);) {
    const std::size_t path = line.find('/');
    const bool is_code = line.find(" r-xp ") < path;
    if (is_code && path != std::string::npos) library_folders.insert(fs::path(line.substr(path)).parent_path());
  }
  std::vector<fs::path> folders;
  for (const fs::path& beside : library_folders) {
    std::error_code missing;
    if (beside / "backplane" != installed && fs::exists(beside / "libbackplane.so.1", missing))
      folders.push_back(beside / "backplane");
  }
  return folders;
}

fs::path find_in_plugin_folders(const fs::path& target, const fs::path& installed) {
  const fs::path inside = target.lexically_normal().lexically_relative(installed);
  if (inside.empty() || *inside.begin() == ".." || !is_absent(target)) return target;
  for (const fs::path& folder : other_plugin_folders(installed)) {
    if (std::error_code missing; fs::exists(folder / inside, missing)) return folder / inside;
  }
  return target;
}

}  // namespace backplane::internal
