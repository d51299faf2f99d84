// A program whose output was lost must not report success.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>

namespace backplane::tools {

/// Returns the exit status of `run`, or 2 if the standard output is closed or did not take all that was written to it.
template <class Run>
int with_checked_output(const char* program, const Run& run) {
  constexpr int output_lost = 2;
  const auto is_closed = [](int stream) { return fcntl(stream, F_GETFD) < 0; };
  if (is_closed(STDOUT_FILENO)) {
    std::cerr << program << ": cannot write to the standard output: it is closed\n";
    return output_lost;
  }
  // Otherwise the next file to be opened would get that stream's number, and its messages.
  for (const int stream : {STDIN_FILENO, STDERR_FILENO}) {
    if (is_closed(stream) && open("/dev/null", O_RDWR) != stream) return output_lost;
  }
  const int status = run();
  if (std::cout.flush().good() && std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  std::cerr << program << ": cannot write to the standard output: its disk is full, or its reader has gone\n";
  return output_lost;
}

}  // namespace backplane::tools
