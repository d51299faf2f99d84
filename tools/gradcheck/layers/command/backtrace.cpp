#include "command/backtrace.hpp"

#include <execinfo.h>

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "command/platform.hpp"
#include "command/spawn.hpp"
#include "worker/channel.hpp"

namespace backplane::gradcheck {
namespace {

constexpr std::size_t max_frames_shown = 16;
constexpr std::size_t max_name_length = 160;

// Inlined, so that its callers know how many frames are their own.
[[gnu::always_inline]] inline void write_frames(int skipped) {
  std::array<void*, 64> frames{};
  const int count = backtrace(frames.data(), frames.size());
  if (count > skipped) backtrace_symbols_fd(frames.data() + skipped, count - skipped, backtrace_descriptor);
}

void on_fatal_signal(int signal) {
  // This handler, and the system's return from it.
  write_frames(2);
  std::raise(signal);
}

struct StackFrame {
  std::filesystem::path file;
  /// Empty unless the file exports the function.
  std::string symbol;
  /// From the symbol, or else from the start of the file.
  uint64_t offset = 0;

  bool is_in(std::initializer_list<std::string_view> prefixes) const {
    return std::ranges::any_of(prefixes,
                               [&](std::string_view each) { return file.filename().string().starts_with(each); });
  }
  bool is_in_system() const {
    return is_in({"libc.so", "libm.so", "libstdc++.", "libc++", "libgcc_s.", "libgomp.", "libomp."});
  }
  bool is_in_plugin() const { return !is_in_system() && !is_in({"libbackplane.so"}); }
};

/// Each line is "FILE(SYMBOL+0xOFFSET)[0xADDRESS]". Those from gradcheck's own program on say nothing of the fault.
std::vector<StackFrame> parse_frames(const std::string& written) {
  std::vector<StackFrame> frames;
  std::istringstream lines(written);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t open = line.rfind('(');
    const std::size_t plus = line.rfind('+');
    if (open == std::string::npos || plus == std::string::npos || plus < open) continue;
    StackFrame frame{line.substr(0, open), line.substr(open + 1, plus - open - 1),
                     std::strtoull(&line[plus + 1], nullptr, 16)};
    if (frame.file != program_file()) {
      frames.push_back(std::move(frame));
    } else if (std::ranges::any_of(frames, &StackFrame::is_in_plugin)) {
      break;
    }
  }
  if (std::ranges::any_of(frames, &StackFrame::is_in_plugin)) {
    while (!frames.back().is_in_plugin()) frames.pop_back();
  }
  return frames;
}

/// The function, and " at FILE:LINE" if the file has debug information. Both are empty if they are not known.
std::pair<std::string, std::string> source_of(const StackFrame& frame, bool is_return_address) {
  if (!frame.symbol.empty()) return {boost::core::demangle(frame.symbol.c_str()), ""};
  if (frame.is_in_system()) return {};
  // A plugin exports only its entry point, so its other names are in its symbol table, which binutils reads.
  std::ostringstream address;
  address << std::hex << frame.offset - (is_return_address ? 1 : 0);
  std::istringstream lines(output_of({"addr2line", "-C", "-f", "-e", frame.file.string(), address.str()}));
  std::string function;
  std::string place;
  std::getline(std::getline(lines, function), place);
  place = place.substr(0, place.find(" (discriminator"));
  const bool has_line = !place.empty() && !place.ends_with('?') && !place.ends_with(":0");
  return {function == "??" ? "" : function, has_line ? " at " + place : ""};
}

std::string frame_text(const StackFrame& frame, bool is_return_address, bool hung) {
  auto [function, place] = source_of(frame, is_return_address);
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = function.find(anonymous, at)) != std::string::npos;)
    function.erase(at, anonymous.size());
  if (function.size() > max_name_length) function = function.substr(0, max_name_length) + "...";
  std::ostringstream text;
  text << "  " << (function.empty() ? "?" : function) << (hung ? "" : place) << " in "
       << frame.file.filename().string();
  if (function.empty() && frame.is_in_plugin() && !hung) text << "+0x" << std::hex << frame.offset;
  return text.str();
}

}  // namespace

void write_backtrace_when_dying() {
  // The first call loads the unwinder, which a signal handler must not do.
  void* frame = nullptr;
  backtrace(&frame, 1);
  // A stack overflow leaves no room for the handler on the thread's own stack.
  static std::array<char, std::size_t{1} << 18> spare_stack;
  const stack_t stack{.ss_sp = spare_stack.data(), .ss_flags = 0, .ss_size = spare_stack.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_handler = on_fatal_signal;
  action.sa_flags = static_cast<int>(SA_ONSTACK | SA_RESETHAND);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, backtrace_signal})
    sigaction(signal, &action, nullptr);
  std::atexit([] { write_frames(1); });
}

std::vector<std::string> backtrace_lines(const std::string& written, bool hung) {
  const std::vector<StackFrame> frames = parse_frames(written);
  std::vector<std::string> lines{"Backtrace:"};
  for (std::size_t i = 0; i < frames.size() && lines.size() <= max_frames_shown; ++i) {
    // A recursion shows once.
    const bool repeats = i > 0 && frames[i].file == frames[i - 1].file && frames[i].offset == frames[i - 1].offset;
    if (repeats || (hung && !frames[i].is_in_plugin())) continue;
    if (std::string line = frame_text(frames[i], i > 0, hung); line != lines.back()) lines.push_back(std::move(line));
  }
  // The frames that adapt a C++ operator to the C interface are noise, unless its own code was inlined into them.
  const auto is_own = [](const std::string& line) { return line.find("backplane::detail::") == std::string::npos; };
  const auto file_of = [](const std::string& line) { return line.substr(line.rfind(' ')); };
  while (lines.size() > 2 && !is_own(lines.back()) && file_of(lines.end()[-2]) == file_of(lines.back()))
    lines.pop_back();
  return lines.size() > 1 ? lines : std::vector<std::string>{};
}

}  // namespace backplane::gradcheck
