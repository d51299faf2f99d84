#include "manifest/search.hpp"

#include <cstdlib>
#include <sstream>

#include "cpu_levels.hpp"
#include "manifest/file_kind.hpp"
#include "manifest/library_file.hpp"

namespace backplane::internal {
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

/// Only what does not exist counts as missing: anything else that is no library is an error, even if it is optional.
SearchResult library_at(const fs::path& file) {
  std::error_code error;
  const std::string problem = why_unreadable(file);
  if (problem.empty()) return {fs::canonical(file), ""};
  const std::string why_not = message("the library ", file.lexically_normal().string(), ' ', problem);
  require(fs::status(file, error).type() == fs::file_type::not_found, why_not);
  return {{}, why_not};
}

}  // namespace

SearchResult find_library(const PluginEntry& entry, const fs::path& installed) {
  const fs::path beside = entry.manifest.has_parent_path() ? entry.manifest.parent_path() : ".";
  if (entry.library.find('/') != std::string::npos || entry.library.ends_with(library_extension))
    return library_at(beside / entry.library);

  const std::vector<CpuLevel> levels = cpu_levels();
  std::string tried;
  fs::path unusable;
  for (const fs::path& folder : search_folders(beside, installed)) {
    std::error_code error;
    for (const CpuLevel& level : levels) {
      const fs::path file = folder / message("lib", entry.library, level.suffix, library_extension);
      if (!fs::exists(fs::symlink_status(file, error))) continue;
      if (level.usable) return library_at(file);
      unusable = file;
    }
    tried.append(tried.empty() ? "" : ", ").append(folder.string());
    if (error == std::errc::permission_denied) tried += " (which may not be searched)";
  }
  if (unusable.empty())
    return {{}, message("the library lib", entry.library, library_extension, " is in none of ", tried)};
  return {{},
          message(unusable.string(),
                  " needs instructions that this CPU lacks or BACKPLANE_CPU_LEVEL rules out; build it "
                  "on this machine, or with -DBACKPLANE_ALL_CPU_LEVELS=ON")};
}

}  // namespace backplane::internal
