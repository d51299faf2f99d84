// Files and processes for tests.
#pragma once

#include <filesystem>
#include <string>

namespace backplane::testing {

/// A new folder, removed at the end of its scope. Its name has a space and an accent, as users' folders do.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(const std::string& name) const { return (folder_ / name).string(); }
  /// Makes any folders on the way, and returns the file's path.
  std::string write(const std::string& name, const std::string& text) const;

 private:
  std::filesystem::path folder_;
};

std::string read_file(const std::string& path);

/// The path of a plugin that was built for the tests.
inline std::string test_plugin(const std::string& name) { return BUILD_DIR "/tests/lib" + name + ".so"; }

}  // namespace backplane::testing

using backplane::testing::read_file;
using backplane::testing::Scratch;
using backplane::testing::test_plugin;
