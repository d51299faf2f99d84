#pragma once

#include <string>
#include <vector>

namespace backplane::gradcheck {

/// A report file. Its path is checked before the run, so that a bad one fails at once, and its old contents stay until
/// the new ones are complete. An empty path means no file.
class OutputFile {
 public:
  /// Refuses to be one of `inputs`, which are files or folders that hold an ops.toml.
  OutputFile(std::string path, const std::vector<std::string>& inputs);

  bool wanted() const { return !path_.empty(); }
  const std::string& path() const { return path_; }
  /// Whether the two are one file, under whatever names.
  bool would_replace(const OutputFile& other) const;
  void write(const std::string& text) const;

 private:
  std::string path_;
};

}  // namespace backplane::gradcheck
