#include "manifest/file_kind.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <backplane/error.hpp>
#include <cerrno>

namespace backplane::internal {

std::string why_unreadable(const std::filesystem::path& path) {
  using std::filesystem::file_type;
  std::error_code error;
  switch (std::filesystem::status(path, error).type()) {
    case file_type::regular:
      if (faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) == 0) return "";
      return "cannot be read: " + std::generic_category().message(errno);
    case file_type::none:
      return "cannot be read: " + error.message();
    case file_type::not_found:
      if (is_absent(path)) return "does not exist";
      return message("is a link to ", std::filesystem::read_symlink(path, error).string(), ", which does not exist");
    case file_type::directory:
      return "is a folder, not a file";
    case file_type::fifo:
      return "is a pipe, not a file";
    default:
      return "is a device or a socket, not a file";
  }
}

bool is_absent(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::symlink_status(path, ignored).type() == std::filesystem::file_type::not_found;
}

std::filesystem::path working_folder() {
  std::error_code removed;
  return std::filesystem::current_path(removed);
}

}  // namespace backplane::internal
