#pragma once

#include <array>
#include <functional>
#include <string>

namespace backplane::gradcheck {

/// Takes all that a worker prints, so that none of it reaches a report, and keeps the end.
class OutputPipe {
 public:
  /// `on_line` gets each line, and may be empty.
  explicit OutputPipe(std::function<void(const std::string&)> on_line);
  OutputPipe(const OutputPipe&) = delete;
  OutputPipe& operator=(const OutputPipe&) = delete;
  ~OutputPipe();

  int writing_end() const { return ends_[1]; }
  void close_writing_end();

  /// Waits for output or for the pipe to close. Returns whether there was output.
  bool drain(int milliseconds);
  /// Takes what is left once the worker has ended.
  void finish();

  std::string last_line() const;

 private:
  void pass_on(std::string_view text);

  std::function<void(const std::string&)> on_line_;
  std::array<int, 2> ends_{};
  std::string tail_;
  std::string open_line_;
};

}  // namespace backplane::gradcheck
