#include "manifest/search.hpp"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "cpu_levels.hpp"
#include "manifest/file_kind.hpp"
#include "manifest/installations.hpp"
#include "manifest/library_file.hpp"

namespace backplane::internal {
namespace {

namespace fs = std::filesystem;

std::string plugin_path() {
  const char* variable = std::getenv("BACKPLANE_PLUGIN_PATH");
  return variable != nullptr ? variable : "";
}

/// Whoever started the program meant the relative folders in the variable to begin where it started.
struct Start {
  std::string inherited_path = plugin_path();
  fs::path folder = inherited_path.empty() ? fs::path() : working_folder();
};
// Never destroyed, since a host may load a plugin as it exits.
const Start* const start = new Start;

/// The plugin folder of another installation, if `beside` is its plugins/NAME.
std::optional<fs::path> shipping_folder(const fs::path& beside, const fs::path& installed) {
  std::error_code missing;
  const fs::path plugins = fs::canonical(beside, missing).parent_path();
  fs::path folder = plugins.parent_path();
  if (plugins.filename() != "plugins" || folder.filename() != "backplane" || folder == installed) return std::nullopt;
  if (!fs::exists(folder.parent_path() / "libbackplane.so.1", missing)) return std::nullopt;
  return folder;
}

std::vector<fs::path> search_folders(const fs::path& beside, const fs::path& installed) {
  std::vector<fs::path> folders{beside, beside / "build"};
  std::istringstream list(plugin_path());
  const bool has_moved = list.str() == start->inherited_path && working_folder() != start->folder;
  for (std::string folder; std::getline(list, folder, ':');) {
    // An empty item would mean the working directory.
    if (folder.empty()) continue;
    if (has_moved && fs::path(folder).is_relative()) folders.push_back(start->folder / folder);
    folders.emplace_back(folder);
  }
  if (const auto own = shipping_folder(beside, installed)) folders.push_back(*own);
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
  fs::path beside = entry.manifest.has_parent_path() ? entry.manifest.parent_path() : ".";
  if (beside.is_relative() && working_folder() != entry.working_folder) beside = entry.working_folder / beside;
  if (entry.library.find('/') != std::string::npos || entry.library.ends_with(library_extension))
    return library_at(beside / entry.library);

  const std::vector<CpuLevel> levels = cpu_levels();
  std::string tried;
  fs::path unusable;
  std::vector<fs::path> folders = search_folders(beside, installed);
  for (std::size_t i = 0, usual = folders.size(); i < folders.size(); ++i) {
    const fs::path folder = folders[i];
    std::error_code error;
    for (const CpuLevel& level : levels) {
      const fs::path file = folder / message("lib", entry.library, level.suffix, library_extension);
      if (!fs::exists(fs::symlink_status(file, error))) continue;
      if (level.usable) return library_at(file);
      unusable = file;
    }
    tried.append(tried.empty() ? "" : ", ").append(folder.string());
    if (error == std::errc::permission_denied) tried += " (which may not be searched)";
    // Finding these takes longer than a whole search.
    if (i + 1 == usual) std::ranges::copy(other_plugin_folders(installed), std::back_inserter(folders));
  }
  if (unusable.empty())
    return {{}, message("the library lib", entry.library, library_extension, " is in none of ", tried)};
  return {{},
          message(unusable.string(),
                  " needs instructions that this CPU lacks or BACKPLANE_CPU_LEVEL rules out; build it "
                  "on this machine, or with -DBACKPLANE_ALL_CPU_LEVELS=ON")};
}

}  // namespace backplane::internal
