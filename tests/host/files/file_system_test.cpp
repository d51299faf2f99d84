#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "support/expect.hpp"
#include "support/scratch.hpp"

namespace fs = std::filesystem;

struct OldFile {
  std::ptrdiff_t files() const { return std::distance(fs::directory_iterator(scratch.path("")), {}); }

  /// Saves in a child process, after `prepare`. It exits with 0 only for an error that mentions `cause`.
  int status_of_save(const std::function<void()>& prepare, std::string_view cause) const {
    const pid_t child = fork();
    BOOST_TEST_REQUIRE(child >= 0);
    if (child == 0) {
      prepare();
      _exit(fails_with([&] { bp::save_safetensors(path, {{"x", large}}); }, {cause}) ? 0 : 1);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  Scratch scratch;
  std::string path = scratch.write("model", "old");
  bp::Tensor large = bp::ones({10000});
};

/// From now on, a write past the first 5000 bytes of a file raises a signal and then fails.
void limit_file_size(void (*handler)(int)) {
  std::signal(SIGXFSZ, handler);
  const rlimit limit{5000, 5000};
  setrlimit(RLIMIT_FSIZE, &limit);
}

bool has_unnamed_files(const std::string& folder) {
  const int file = open(folder.c_str(), O_TMPFILE | O_WRONLY, 0600);
  return file >= 0 && close(file) == 0;
}

BOOST_FIXTURE_TEST_SUITE(file_system, OldFile)

BOOST_AUTO_TEST_CASE(a_full_disk_leaves_the_old_file_and_nothing_else) {
  BOOST_TEST(status_of_save([] { limit_file_size(SIG_IGN); }, "cannot write the file") == 0);
  BOOST_TEST(read_file(path) == "old");
  BOOST_TEST(files() == 1);
}

BOOST_AUTO_TEST_CASE(a_kill_half_way_leaves_the_old_file) {
  const int status = status_of_save([] { limit_file_size([](int) { raise(SIGKILL); }); }, "");
  BOOST_TEST((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
  BOOST_TEST(read_file(path) == "old");
  BOOST_TEST(files() == (has_unnamed_files(scratch.path("")) ? 1 : 2));
  bp::save_npy(path, large);
  BOOST_TEST(is_close(bp::load_npy(path), large));
}

BOOST_AUTO_TEST_CASE(a_write_protected_file_is_not_replaced) {
  chmod(scratch.path("").c_str(), 0777);
  chmod(path.c_str(), 0444);
  // Root may write any file, so its child becomes an ordinary user.
  const auto drop_privileges = [] {
    if (geteuid() == 0 && setuid(65534) != 0) _exit(2);
  };
  BOOST_TEST(status_of_save(drop_privileges, "cannot write the file") == 0);
  BOOST_TEST(read_file(path) == "old");
}

BOOST_AUTO_TEST_CASE(an_old_file_keeps_its_permissions_and_a_new_one_obeys_the_umask) {
  chmod(path.c_str(), 0664);
  const mode_t before = umask(027);
  bp::save_npy(path, large);
  bp::save_npy(scratch.path("new"), large);
  umask(before);
  BOOST_TEST(static_cast<int>(fs::status(path).permissions()) == 0664);
  BOOST_TEST(static_cast<int>(fs::status(scratch.path("new")).permissions()) == 0640);
  BOOST_TEST(files() == 2);
}

BOOST_AUTO_TEST_CASE(links_are_followed_even_to_a_file_that_is_yet_to_be_made) {
  fs::create_directory(scratch.path("runs"));
  fs::create_symlink("../model", scratch.path("runs/best"));
  fs::create_symlink("runs/best", scratch.path("latest"));
  fs::create_symlink("runs/new", scratch.path("next"));
  for (const char* link : {"latest", "next"}) {
    bp::save_npy(scratch.path(link), large);
    BOOST_TEST(fs::is_symlink(scratch.path(link)));
  }
  BOOST_TEST(is_close(bp::load_npy(path), large));
  BOOST_TEST(is_close(bp::load_npy(scratch.path("runs/new")), large));
  fs::create_symlink("loop", scratch.path("loop"));
  CHECK_FAILS(bp::save_npy(scratch.path("loop"), large), "form a loop");
}

BOOST_AUTO_TEST_CASE(a_name_may_be_bare_or_as_long_as_the_system_allows) {
  const fs::path before = fs::current_path();
  fs::current_path(scratch.path(""));
  bp::save_npy(std::string(255, 'n'), large);
  fs::current_path(before);
  BOOST_TEST(is_close(bp::load_npy(scratch.path(std::string(255, 'n'))), large));
}

BOOST_AUTO_TEST_CASE(only_regular_files_are_read_or_replaced) {
  BOOST_TEST_REQUIRE(mkfifo(scratch.path("pipe").c_str(), 0600) == 0);
  CHECK_FAILS(bp::save_npy(scratch.path("pipe"), large), "a pipe");
  CHECK_FAILS(bp::load_npy(scratch.path("pipe")), "a pipe");
  CHECK_FAILS(bp::save_npy(scratch.path(""), large), "is a folder");
  CHECK_FAILS(bp::load_safetensors(scratch.path("")), "is a folder");
  CHECK_FAILS(bp::save_npy(scratch.path("new/"), large), "names a folder");
  CHECK_FAILS(bp::save_npy(scratch.path("none/x"), large), scratch.path("none/x"), "cannot open its folder");
  CHECK_FAILS(bp::load_npy(scratch.path("none")), "load_npy", scratch.path("none"), "cannot open the file");
  CHECK_FAILS(bp::save_npy("", large), "the path is empty");
  CHECK_FAILS(bp::save_npy(path + std::string("\0x", 2), large), "null character");
  CHECK_FAILS(bp::save_npy(path, bp::Tensor()), "undefined");
  BOOST_TEST(read_file(path) == "old");
  BOOST_TEST(files() == 2);
}

BOOST_AUTO_TEST_CASE(a_reader_sees_one_whole_file_while_two_threads_save) {
  bp::save_npy(path, large);
  const auto save = [&](int value) {
    for (int i = 0; i < 20; ++i) bp::save_npy(path, bp::full({10000 * value}, value));
  };
  const std::jthread first(save, 1);
  const std::jthread second(save, 2);
  for (int i = 0; i < 100; ++i) {
    const std::vector<int64_t> values = bp::load_npy(path).to_vector<int64_t>();
    BOOST_TEST(std::ranges::count(values, values[0]) == 10000 * values[0]);
  }
}

BOOST_AUTO_TEST_SUITE_END()
