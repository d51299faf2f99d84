#include "file_system.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <clocale>
#include <cstring>
#include <optional>
#include <system_error>

namespace backplane::files {
namespace {

using FileStatus = struct stat;

/// Some systems refuse to move more than 2 GiB in one call.
constexpr std::size_t largest_transfer = std::size_t{1} << 30;

void require_done(bool succeeded, const char* action) {
  if (succeeded) return;
  const int code = errno;
  static const locale_t untranslated = newlocale(LC_ALL_MASK, "C", locale_t{});
  fail("cannot ", action, ": ", strerror_l(code, untranslated));
}

template <class Call>
auto uninterrupted(const Call& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

void require_regular(const FileStatus& status) {
  require(!S_ISDIR(status.st_mode), "expected a file, but this is a folder");
  require(S_ISREG(status.st_mode), "expected a regular file, but this is a device, a pipe or a socket");
}

/// Unlike `canonical`, this also follows a link to a file that does not exist yet.
std::filesystem::path follow_links(std::filesystem::path path) {
  constexpr int most_links = 40;
  for (int links = 0; links <= most_links; ++links) {
    std::error_code no_link;
    const std::filesystem::path next = std::filesystem::read_symlink(path, no_link);
    if (no_link) return path;
    path = path.parent_path() / next;
  }
  fail("its symbolic links form a loop");
}

std::optional<FileStatus> file_to_replace(const std::filesystem::path& path) {
  FileStatus status{};
  if (stat(path.c_str(), &status) != 0) {
    require_done(errno == ENOENT, "write the file");
    return std::nullopt;
  }
  require_regular(status);
  // A rename would succeed, but whoever protected the file meant it to stay.
  require_done(faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0, "write the file");
  return status;
}

/// A new file in a folder, which disappears unless it is published. Where the system allows, it has no name while it
/// is written, so that not even a kill leaves it behind.
class Draft {
 public:
  Draft(int folder, mode_t mode) : folder_(folder) {
#ifdef O_TMPFILE
    file_.reset(uninterrupted([&] { return openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode); }));
    if (file_.is_open() && access(path_while_unnamed().c_str(), F_OK) == 0) return;
#endif
    take_name([&](const char* name) {
      file_.reset(uninterrupted([&] { return openat(folder, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode); }));
      return file_.is_open();
    });
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!name_.empty()) unlinkat(folder_, name_.c_str(), 0);
  }

  /// As far as we are allowed: only root may give a file away, and some file systems have no permissions.
  void inherit(const FileStatus& old) const {
    const int file = file_.number();
    const bool same_group = fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, -1, old.st_gid) == 0;
    // Another group gets no more than everybody had.
    const mode_t allowed = S_IRWXU | S_IRWXO | (same_group ? S_IRWXG : (old.st_mode & S_IRWXO) << 3);
    fchmod(file, old.st_mode & allowed);
  }

  void append(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const ssize_t written =
          uninterrupted([&] { return write(file_.number(), bytes.data(), std::min(bytes.size(), largest_transfer)); });
      require_done(written > 0, "write the file");
      bytes = bytes.subspan(written);
    }
  }

  void publish(const std::string& final_name) {
    require_done(flush(file_.number()), "write the file");
    if (name_.empty()) {
      const std::string unnamed = path_while_unnamed();
      take_name(
          [&](const char* name) { return linkat(AT_FDCWD, unnamed.c_str(), folder_, name, AT_SYMLINK_FOLLOW) == 0; });
    }
    require_done(renameat(folder_, name_.c_str(), folder_, final_name.c_str()) == 0, "replace the file");
    name_.clear();
    require_done(flush(folder_), "be sure that the new file, which is in place, has reached the disk");
  }

 private:
  /// EINVAL means that the file system has nothing to flush, or no way to.
  static bool flush(int descriptor) {
    return uninterrupted([=] { return fsync(descriptor); }) == 0 || errno == EINVAL;
  }

  std::string path_while_unnamed() const { return message("/proc/self/fd/", file_.number()); }

  /// `create` fails with EEXIST for a name that another machine, or a process long gone, has taken.
  template <class Create>
  void take_name(const Create& create) {
    static std::atomic<uint64_t> drafts = 0;
    while (name_.empty()) {
      std::string name = message(".backplane-", getpid(), '-', drafts++, ".tmp");
      if (create(name.c_str())) {
        name_ = std::move(name);
      } else {
        require_done(errno == EEXIST, "make a file in its folder");
      }
    }
  }

  int folder_;
  Descriptor file_;
  std::string name_;
};

}  // namespace

void Descriptor::reset(int number) {
  const int pending = errno;
  if (is_open()) close(number_);
  number_ = number;
  errno = pending;
}

// Without O_NONBLOCK, opening a pipe would wait for its writer before we could refuse it.
FileSource::FileSource(const std::filesystem::path& path)
    : file_(uninterrupted([&] { return open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC); })) {
  FileStatus status{};
  require_done(file_.is_open() && fstat(file_.number(), &status) == 0, "open the file");
  require_regular(status);
  size_ = status.st_size;
}

void FileSource::read_within(uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = uninterrupted([&] {
      return pread(file_.number(), into.data(), std::min(into.size(), largest_transfer), static_cast<off_t>(offset));
    });
    require_done(count >= 0, "read the file");
    require(count > 0, "the file shrank while it was being read");
    offset += count;
    into = into.subspan(count);
  }
}

void replace_file(const std::filesystem::path& path, const std::function<void(const Sink&)>& write) {
  const std::filesystem::path target = follow_links(path);
  const std::optional<FileStatus> old = file_to_replace(path);
  require(target.has_filename(), "expected a file, but this names a folder");
  const std::filesystem::path parent = target.has_parent_path() ? target.parent_path() : ".";
  const Descriptor folder(uninterrupted([&] { return open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }));
  require_done(folder.is_open(), "open its folder");

  Draft draft(folder.number(), old ? 0600 : 0666);
  if (old) draft.inherit(*old);
  write([&](std::span<const std::byte> bytes) { draft.append(bytes); });
  draft.publish(target.filename());
}

}  // namespace backplane::files
