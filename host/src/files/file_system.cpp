#include "file_system.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <clocale>
#include <cstring>
#include <memory>
#include <optional>
#include <system_error>

namespace backplane::files {
namespace {

using FileStatus = struct stat;

/// Some systems refuse to move more than 2 GiB in one call.
constexpr std::size_t max_transfer_bytes = std::size_t{1} << 30;

void require_success(bool succeeded, const char* action) {
  if (succeeded) return;
  const int code = errno;
  // Not a static, whose guard a fork could catch while another thread holds it.
  const std::unique_ptr<std::remove_pointer_t<locale_t>, void (*)(locale_t)> untranslated(
      newlocale(LC_ALL_MASK, "C", locale_t{}), freelocale);
  if (!untranslated) throw std::bad_alloc();
  fail("cannot ", action, ": ", strerror_l(code, untranslated.get()));
}

template <class Call>
auto retry_on_eintr(const Call& call) {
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
  constexpr int max_links = 40;
  for (int links = 0; links <= max_links; ++links) {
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
    require_success(errno == ENOENT, "write the file");
    return std::nullopt;
  }
  require_regular(status);
  // A rename would succeed, but a file that is write-protected is not meant to be replaced.
  require_success(faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0, "write the file");
  return status;
}

/// A new file in a folder, which is removed unless `publish` renames it. Where the system allows, it has no name while
/// it is written, so that it does not remain even if the process is killed.
class TemporaryFile {
 public:
  TemporaryFile(int folder, mode_t mode) : folder_(folder) {
#ifdef O_TMPFILE
    file_.reset(retry_on_eintr([&] { return openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode); }));
    if (file_.is_open() && access(path_while_unnamed().c_str(), F_OK) == 0) return;
#endif
    take_name([&](const char* name) {
      file_.reset(retry_on_eintr([&] { return openat(folder, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode); }));
      return file_.is_open();
    });
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    if (!name_.empty()) unlinkat(folder_, name_.c_str(), 0);
  }

  /// Takes the old file's owner and permissions as far as allowed: only root may change a file's owner, and some file
  /// systems have no permissions.
  void inherit(const FileStatus& old) const {
    const int file = file_.number();
    const bool same_group = fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, -1, old.st_gid) == 0;
    // If the group could not be kept, the new group gets only the rights that all other users had.
    const mode_t allowed = S_IRWXU | S_IRWXO | (same_group ? S_IRWXG : (old.st_mode & S_IRWXO) << 3);
    fchmod(file, old.st_mode & allowed);
  }

  void append(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = retry_on_eintr(
          [&] { return write(file_.number(), bytes.data(), std::min(bytes.size(), max_transfer_bytes)); });
      require_success(written > 0, "write the file");
      bytes = bytes.subspan(written);
    }
  }

  void publish(const std::string& final_name) {
    require_success(flush(file_.number()), "write the file");
    if (name_.empty()) {
      const std::string unnamed = path_while_unnamed();
      take_name(
          [&](const char* name) { return linkat(AT_FDCWD, unnamed.c_str(), folder_, name, AT_SYMLINK_FOLLOW) == 0; });
    }
    require_success(renameat(folder_, name_.c_str(), folder_, final_name.c_str()) == 0, "replace the file");
    name_.clear();
    require_success(flush(folder_), "be sure that the new file, which is in place, has reached the disk");
  }

 private:
  /// EINVAL means that the file system has nothing to flush, or no way to.
  static bool flush(int descriptor) {
    return retry_on_eintr([=] { return fsync(descriptor); }) == 0 || errno == EINVAL;
  }

  std::string path_while_unnamed() const { return message("/proc/self/fd/", file_.number()); }

  /// `create` fails with EEXIST for a name that another machine, or a process long gone, has taken.
  template <class Create>
  void take_name(const Create& create) {
    static std::atomic<uint64_t> counter = 0;
    while (name_.empty()) {
      std::string name = message(".backplane-", getpid(), '-', counter++, ".tmp");
      if (create(name.c_str())) {
        name_ = std::move(name);
      } else {
        require_success(errno == EEXIST, "make a file in its folder");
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
    : file_(retry_on_eintr([&] { return open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC); })) {
  FileStatus status{};
  require_success(file_.is_open() && fstat(file_.number(), &status) == 0, "open the file");
  require_regular(status);
  size_ = status.st_size;
  version_ = {status.st_ino, size_, static_cast<uint64_t>(status.st_mtim.tv_sec),
              static_cast<uint64_t>(status.st_mtim.tv_nsec)};
}

void FileSource::read_within(uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = retry_on_eintr([&] {
      return pread(file_.number(), into.data(), std::min(into.size(), max_transfer_bytes), static_cast<off_t>(offset));
    });
    require_success(count >= 0, "read the file");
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
  const Descriptor folder(retry_on_eintr([&] { return open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); }));
  require_success(folder.is_open(), "open its folder");

  TemporaryFile temporary(folder.number(), old ? 0600 : 0666);
  if (old) temporary.inherit(*old);
  write([&](std::span<const std::byte> bytes) { temporary.append(bytes); });
  temporary.publish(target.filename());
}

}  // namespace backplane::files
