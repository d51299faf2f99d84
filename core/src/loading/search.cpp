#include "loading/search.hpp"

#include <cstdlib>
#include <sstream>

#include "platform.hpp"

namespace backplane::core {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> search_folders(const fs::path& beside, const fs::path& installed) {
  std::vector<fs::path> folders{beside, beside / "build"};
  const char* variable = std::getenv("BACKPLANE_PLUGIN_PATH");
  std::istringstream list(variable != nullptr ? variable : "");
  for (std::string folder; std::getline(list, folder, ':');) {
    // An empty item would mean the working directory.
    if (!folder.empty()) folders.emplace_back(folder);
  }
  folders.push_back(installed);
  return folders;
}

}  // namespace

SearchResult find_library(const PluginEntry& entry, const fs::path& installed) {
  const fs::path beside = entry.manifest.has_parent_path() ? entry.manifest.parent_path() : ".";
  std::error_code error;
  if (entry.library.find('/') != std::string::npos || entry.library.ends_with(library_extension)) {
    const fs::path file = (beside / entry.library).lexically_normal();
    if (fs::exists(beside / entry.library, error)) return {fs::canonical(beside / entry.library), ""};
    return {{}, message("the library ", file.string(), " does not exist")};
  }

  const std::vector<CpuLevel> levels = cpu_levels();
  std::string tried;
  fs::path unusable;
  for (const fs::path& folder : search_folders(beside, installed)) {
    for (const CpuLevel& level : levels) {
      const fs::path file = folder / message("lib", entry.library, level.suffix, library_extension);
      if (!fs::exists(file, error)) continue;
      if (level.usable) return {fs::canonical(file), ""};
      unusable = file;
    }
    tried.append(tried.empty() ? "" : ", ").append(folder.string());
  }
  if (unusable.empty())
    return {{}, message("the library lib", entry.library, library_extension, " is in none of ", tried)};
  return {{},
          message(unusable.string(),
                  " needs instructions that this CPU lacks or BACKPLANE_CPU_LEVEL rules out; build it "
                  "on this machine, or with -DBACKPLANE_ALL_CPU_LEVELS=ON")};
}

}  // namespace backplane::core
