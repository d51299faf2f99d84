#include "command/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "command/platform.hpp"

namespace backplane::gradcheck {
namespace {

using Clock = std::chrono::steady_clock;

/// Takes all that a worker prints, so that none of it reaches a report, and keeps the end.
class OutputPipe {
 public:
  OutputPipe() {
    if (pipe2(ends_.data(), O_CLOEXEC) != 0) fail("cannot create a pipe: ", std::strerror(errno));
  }
  OutputPipe(const OutputPipe&) = delete;
  OutputPipe& operator=(const OutputPipe&) = delete;
  ~OutputPipe() {
    close_writing_end();
    close(ends_[0]);
  }

  int writing_end() const { return ends_[1]; }
  void close_writing_end() {
    if (ends_[1] >= 0) close(std::exchange(ends_[1], -1));
  }

  /// Waits for output or for the pipe to close. Returns whether there was output.
  bool drain(int milliseconds) {
    constexpr std::size_t kept = 2000;
    pollfd readable{ends_[0], POLLIN, 0};
    if (poll(&readable, 1, milliseconds) <= 0) return false;
    std::array<char, 65536> chunk{};
    const ssize_t count = read(ends_[0], chunk.data(), chunk.size());
    if (count <= 0) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      return false;
    }
    tail_.append(chunk.data(), static_cast<std::size_t>(count));
    tail_.erase(0, tail_.size() - std::min(tail_.size(), kept));
    return true;
  }

  std::string last_line() const {
    const std::string text = tail_.substr(0, tail_.find_last_not_of(" \r\n") + 1);
    return text.substr(text.rfind('\n') + 1).substr(0, 300);
  }

 private:
  std::array<int, 2> ends_{};
  std::string tail_;
};

// Not fork: a forked child hangs in OpenMP, and other threads are running here.
pid_t spawn_worker(std::initializer_list<std::pair<int, int>> descriptors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [from, to] : descriptors) posix_spawn_file_actions_adddup2(&actions, from, to);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  std::string program = program_file().string();
  std::string argument(worker_argument);
  const std::array<char*, 3> arguments{program.data(), argument.data(), nullptr};
  pid_t process = 0;
  const int error = posix_spawn(&process, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start ", program, ": ", std::strerror(error));
  return process;
}

/// The wait status; none if the worker had to be killed.
std::optional<int> wait_for(pid_t process, const WorkerStatus& shared, OutputPipe& output, double timeout) {
  uint64_t ticks = 0;
  Clock::time_point since = Clock::now();
  int status = 0;
  while (waitpid(process, &status, WNOHANG) == 0) {
    output.drain(20);
    if (const uint64_t now = shared.ticks; now != ticks || now % 2 == 0) {
      ticks = now;
      since = Clock::now();
    } else if (std::chrono::duration<double>(Clock::now() - since).count() > timeout) {
      kill(process, SIGKILL);
      waitpid(process, &status, 0);
      return std::nullopt;
    }
  }
  return status;
}

std::string crash_text(std::optional<int> status, double timeout) {
  if (!status) return message("does not return within ", timeout, " s");
  if (WIFSIGNALED(*status))
    return message("is killed by signal ", WTERMSIG(*status), " (", strsignal(WTERMSIG(*status)), ')');
  return message("exits the process, with status ", WEXITSTATUS(*status));
}

}  // namespace

WorkerOutcome run_worker(Job job, const MemoryFile& status_file) {
  job.supervisor = getpid();
  const MemoryFile job_file;
  write_all(job_file.descriptor(), encode_job(job));
  const MemoryFile answer_file;
  const MappedStatus shared = map_status(status_file.descriptor());
  shared->ticks = 0;
  OutputPipe output;
  const pid_t process = spawn_worker({{output.writing_end(), STDOUT_FILENO},
                                      {output.writing_end(), STDERR_FILENO},
                                      {job_file.descriptor(), job_descriptor},
                                      {answer_file.descriptor(), answer_descriptor},
                                      {status_file.descriptor(), status_descriptor}});
  output.close_writing_end();
  const std::optional<int> status = wait_for(process, *shared, output, job.timeout);
  // A process that the plugin started may print for ever.
  for (int chunks = 0; chunks < 16 && output.drain(0);) ++chunks;

  WorkerOutcome outcome;
  std::istringstream lines(read_all(answer_file.descriptor()));
  for (std::string line; std::getline(lines, line);) {
    std::optional<Answer> answer = decode_answer(line);
    if (!answer) continue;
    if (const auto* bad = std::get_if<BadInput>(&*answer)) fail(bad->message);
    if (std::holds_alternative<Done>(*answer)) return outcome;
    if (auto* listing = std::get_if<Listing>(&*answer)) outcome.listing = std::move(*listing);
    if (auto* result = std::get_if<OperatorResult>(&*answer)) outcome.results.push_back(std::move(*result));
  }
  shared->phase.back() = '\0';
  outcome.crash = Crash{!status, shared->phase.data(), crash_text(status, job.timeout), output.last_line()};
  return outcome;
}

}  // namespace backplane::gradcheck
