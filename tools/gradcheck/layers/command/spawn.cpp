#include "command/spawn.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "worker/channel.hpp"

namespace backplane::gradcheck {

// Not fork: a forked child hangs in OpenMP, and other threads are running here.
pid_t spawn(std::vector<std::string> command, std::initializer_list<std::pair<int, int>> descriptors,
            StandardInput input) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [from, to] : descriptors) posix_spawn_file_actions_adddup2(&actions, from, to);
  if (input == StandardInput::empty) posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  pid_t process = 0;
  const int error = posix_spawnp(&process, command.at(0).c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start ", command[0], ": ", std::strerror(error));
  return process;
}

std::string output_of(std::vector<std::string> command) {
  try {
    const MemoryFile output;
    const MemoryFile errors;
    int status = 0;
    waitpid(spawn(std::move(command), {{output.descriptor(), STDOUT_FILENO}, {errors.descriptor(), STDERR_FILENO}}),
            &status, 0);
    return status == 0 ? read_all(output.descriptor()) : "";
  } catch (const Error&) {
    return "";
  }
}

}  // namespace backplane::gradcheck
