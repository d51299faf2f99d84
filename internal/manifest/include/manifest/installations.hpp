// Several libraries of one program may each ship backplane. The system loads only the first one's core, which then has
// to find the plugins of all.
#pragma once

#include <filesystem>
#include <vector>

namespace backplane::internal {

/// The plugin folders, other than `installed`, that were shipped beside the libraries in this process.
std::vector<std::filesystem::path> other_plugin_folders(const std::filesystem::path& installed);

/// `target` itself, unless it is missing from `installed` and another plugin folder has it.
std::filesystem::path find_in_plugin_folders(const std::filesystem::path& target,
                                             const std::filesystem::path& installed);

}  // namespace backplane::internal
