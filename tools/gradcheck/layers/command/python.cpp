#include "command/python.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <sstream>

namespace backplane::gradcheck {
namespace {

constexpr std::size_t max_python_frames_shown = 16;

/// Each thread has a heading and then its frames, innermost first. The thread that got the signal comes first here.
std::vector<std::vector<std::string>> frames_by_thread(const std::string& written) {
  std::vector<std::vector<std::string>> threads;
  auto thread = threads.end();
  std::istringstream lines(written);
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with("(most recent call first):")) {
      thread = threads.emplace(line.starts_with("Current thread") ? threads.begin() : threads.end());
    } else if (thread != threads.end() && line.starts_with("  File ")) {
      thread->push_back(line);
    }
  }
  return threads;
}

bool is_plumbing(const std::string& frame) {
  constexpr std::array files{"\"<frozen importlib", "/importlib/__init__.py\"", "/backplane/_worker/tracebacks.py\""};
  return std::ranges::any_of(files, [&](const char* file) { return frame.find(file) != std::string::npos; });
}

bool is_checkers_frame(const std::string& frame) {
  return frame.find("/backplane/_checker/") != std::string::npos ||
         frame.find("/backplane/_worker/") != std::string::npos;
}

}  // namespace

bool is_python_target(const std::string& target) {
  if (target.ends_with(".py")) return true;
  const std::size_t colon = target.rfind(':');
  if (colon == std::string::npos || colon == 0 || target.find('/', colon) != std::string::npos) return false;
  const std::string source = target.substr(0, colon);
  std::error_code missing;
  return (source.ends_with(".py") || source.find('/') == std::string::npos) &&
         !std::filesystem::exists(target, missing);
}

std::string python_source_of(const std::string& target) {
  const std::string source = target.substr(0, target.rfind(':'));
  return target.ends_with(".py") && !source.ends_with(".py") ? target : source;
}

std::vector<std::string> python_worker_command() {
  const char* chosen = std::getenv("BACKPLANE_PYTHON");
  // With -P, no file of the working folder can stand in for a module that the worker itself imports.
  return {chosen != nullptr && *chosen != '\0' ? chosen : "python3",
          "-P",
          "-u",
          "-m",
          "backplane._worker",
          BACKPLANE_VERSION};
}

std::vector<std::string> traceback_lines(const std::string& written) {
  std::vector<std::string> lines;
  for (std::vector<std::string>& frames : frames_by_thread(written)) {
    std::erase_if(frames, is_plumbing);
    frames.erase(std::ranges::find_if(frames, is_checkers_frame), frames.end());
    // A recursion shows once.
    frames.erase(std::ranges::unique(frames).begin(), frames.end());
    frames.resize(std::min(frames.size(), max_python_frames_shown));
    if (frames.empty()) continue;
    lines.emplace_back(lines.empty() ? "Traceback (most recent call last):" : "In another thread:");
    lines.insert(lines.end(), frames.rbegin(), frames.rend());
  }
  return lines;
}

}  // namespace backplane::gradcheck
