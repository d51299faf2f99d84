#include "command/output_pipe.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <backplane/error.hpp>
#include <cstring>
#include <thread>
#include <utility>

namespace backplane::gradcheck {

OutputPipe::OutputPipe(std::function<void(const std::string&)> on_line) : on_line_(std::move(on_line)) {
  if (pipe2(ends_.data(), O_CLOEXEC) != 0) fail("cannot create a pipe: ", std::strerror(errno));
}

OutputPipe::~OutputPipe() {
  close_writing_end();
  close(ends_[0]);
}

void OutputPipe::close_writing_end() {
  if (ends_[1] >= 0) close(std::exchange(ends_[1], -1));
}

bool OutputPipe::drain(int milliseconds) {
  constexpr std::size_t kept = 2000;
  pollfd readable{ends_[0], POLLIN, 0};
  if (poll(&readable, 1, milliseconds) <= 0) return false;
  std::array<char, 65536> chunk{};
  const ssize_t count = read(ends_[0], chunk.data(), chunk.size());
  if (count <= 0) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    return false;
  }
  const std::string_view text(chunk.data(), static_cast<std::size_t>(count));
  if (on_line_) pass_on(text);
  tail_ += text;
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kept));
  return true;
}

void OutputPipe::pass_on(std::string_view text) {
  constexpr std::size_t longest_line = 65536;
  for (const char c : text) {
    if (c != '\n') open_line_ += c;
    if (c == '\n' || open_line_.size() >= longest_line) on_line_(std::exchange(open_line_, ""));
  }
}

void OutputPipe::finish() {
  // A process that the plugin started may print for ever.
  for (int chunks = 0; chunks < 16 && drain(0);) ++chunks;
  if (!open_line_.empty()) pass_on("\n");
}

std::string OutputPipe::last_line() const {
  const std::string text = tail_.substr(0, tail_.find_last_not_of(" \r\n") + 1);
  return text.substr(text.rfind('\n') + 1).substr(0, 300);
}

}  // namespace backplane::gradcheck
