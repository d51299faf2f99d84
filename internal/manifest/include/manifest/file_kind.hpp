// What stands at a path where a file was expected.
#pragma once

#include <filesystem>
#include <string>

namespace backplane::internal {

/// Such as "is a folder, not a file". Empty for a regular file that can be read, or a link to one.
/// It opens nothing, so a pipe or a device cannot make it wait.
std::string why_unreadable(const std::filesystem::path& path);

/// Whether the path surely names nothing, not even a broken link.
bool is_absent(const std::filesystem::path& path);

/// Empty if it has been removed.
std::filesystem::path working_folder();

}  // namespace backplane::internal
