#pragma once

#include <cstdint>
#include <filesystem>

namespace backplane::command {

enum class Language : uint8_t { cpp, c };

/// Makes a folder with a working operator that is named after it, and prints what to do next.
/// It overwrites nothing, and leaves nothing behind if it fails.
void new_plugin(const std::filesystem::path& folder, Language language);

}  // namespace backplane::command
