#include "command/output_file.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <backplane/error.hpp>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace backplane::gradcheck {

namespace fs = std::filesystem;

namespace {

/// Absolute, and through any links, even one to a file that does not exist yet.
fs::path final_path(fs::path path) {
  std::error_code error;
  for (int links = 0; links < 40 && fs::is_symlink(path, error); ++links)
    path = path.parent_path() / fs::read_symlink(path, error);
  return fs::weakly_canonical(fs::absolute(path), error);
}

/// Opening it again would empty it, and the terminal report would then write over the new contents.
bool is_standard_output(const std::string& path) {
  struct stat file {};
  struct stat output {};
  return stat(path.c_str(), &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(file.st_mode) &&
         file.st_dev == output.st_dev && file.st_ino == output.st_ino;
}

}  // namespace

OutputFile::OutputFile(std::string path, const std::vector<std::string>& inputs) : path_(std::move(path)) {
  if (!wanted()) return;
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  require(fs::status_known(status), "cannot write ", path_, ": ", error.message());
  require(!fs::is_directory(status), "cannot write ", path_, ": it is a folder");
  for (const fs::path input : inputs) {
    require(!fs::equivalent(path_, fs::is_directory(input, error) ? input / "ops.toml" : input, error), "cannot write ",
            path_, ": it is an input of this run");
  }
  const fs::path existing = fs::exists(status) ? fs::path(path_) : fs::absolute(path_).parent_path();
  if (access(existing.c_str(), W_OK) != 0) fail("cannot write ", path_, ": ", std::strerror(errno));
}

bool OutputFile::would_replace(const OutputFile& other) const {
  if (!wanted() || !other.wanted()) return false;
  std::error_code error;
  // A device or a pipe takes one report after another.
  if (fs::exists(path_, error)) return fs::is_regular_file(path_, error) && fs::equivalent(path_, other.path_, error);
  return final_path(path_) == final_path(other.path_);
}

void OutputFile::write(const std::string& text) const {
  if (is_standard_output(path_)) {
    std::cout << text << std::flush;
    return;
  }
  // A device, a pipe or a link is written through, not replaced.
  const fs::file_type type = fs::symlink_status(path_).type();
  const bool replaces = type == fs::file_type::regular && access(fs::absolute(path_).parent_path().c_str(), W_OK) == 0;
  const std::string written = replaces ? message(path_, '.', getpid(), ".new") : path_;
  std::ofstream file(written, std::ios::binary);
  file << text;
  file.close();
  if (!file) {
    const std::string reason = std::strerror(errno);
    if (replaces) fs::remove(written);
    fail("cannot write ", path_, ": ", reason);
  }
  if (replaces) fs::rename(written, path_);
}

}  // namespace backplane::gradcheck
