#include "extensions.hpp"

#include <atomic>

namespace backplane::core {
namespace {

constinit std::atomic<const HostExtension*> newest_extension = nullptr;

}  // namespace

void publish_extension(HostExtension& extension) noexcept {
  extension.previous = newest_extension.load();
  newest_extension = &extension;
}

const void* find_extension(std::string_view name) noexcept {
  for (const HostExtension* each = newest_extension.load(); each != nullptr; each = each->previous) {
    if (each->name == name) return each->table;
  }
  return nullptr;
}

}  // namespace backplane::core
