#pragma once

#include <cstdint>
#include <filesystem>

namespace backplane::command {

/// A forward and a backward in C++ or in C, or only a forward in scalar C++.
enum class PluginForm : uint8_t { cpp, c, scalar };

/// Makes a folder with a working operator that is named after it, and prints what to do next.
/// It overwrites nothing, and leaves nothing behind if it fails.
void new_plugin(const std::filesystem::path& folder, PluginForm form);

}  // namespace backplane::command
