// The extensions that plugins provide for the whole process.
#pragma once

#include <string>
#include <string_view>

namespace backplane::core {

struct HostExtension {
  std::string name;
  const void* table = nullptr;
  /// The one that was published before it.
  const HostExtension* previous = nullptr;
};

/// `extension` is never freed, and hides any earlier one of its name. Only one thread may publish at a time.
void publish_extension(HostExtension& extension) noexcept;
/// Null unless the core, or a plugin that is loaded, provides it. It takes no lock, and loads nothing.
const void* find_extension(std::string_view name) noexcept;

}  // namespace backplane::core
