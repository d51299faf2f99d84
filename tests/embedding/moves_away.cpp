// A plugin that changes the working folder as it loads.
#include <backplane/plugin.hpp>
#include <filesystem>

BACKPLANE_PLUGIN(plugin) {
  static_cast<void>(plugin);
  std::filesystem::current_path("/");
}
