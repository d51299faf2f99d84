// Looking into a shared library's file before the system's loader does.
#pragma once

#include <filesystem>
#include <string_view>

namespace backplane::internal {

inline constexpr std::string_view library_extension = ".so";

/// Whether it is a regular file that begins as the shared libraries of some system do.
bool looks_like_library(const std::filesystem::path& file);

/// Refuses, with the reason, a file that the system's loader would misreport or crash on.
void check_library_file(const std::filesystem::path& file);

}  // namespace backplane::internal
