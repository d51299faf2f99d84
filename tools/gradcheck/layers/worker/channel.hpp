// The files and the memory that a worker process shares with its supervisor.
#pragma once

#include <atomic>
#include <csignal>
#include <string>

#include "search/search.hpp"

namespace backplane::gradcheck {

/// The worker for a plugin is this program again, with this one argument.
inline constexpr std::string_view worker_argument = "--worker";
/// Every worker has these files open.
inline constexpr int job_descriptor = 3;
inline constexpr int answer_descriptor = 4;
inline constexpr int status_descriptor = 5;
inline constexpr int backtrace_descriptor = 6;
/// Makes a worker that hangs write its backtrace and end.
inline constexpr int backtrace_signal = SIGQUIT;

/// Shared memory that tells what a worker is doing, and after a crash what it was doing.
struct WorkerStatus {
  void enter(const char* new_phase);

  /// Is incremented when a call begins and when it ends, so it is odd during one.
  std::atomic<uint64_t> ticks;
  std::array<char, 16> phase;
  /// In seconds, for a phase that may import or compile; else 0.
  std::atomic<double> longer_timeout;
  /// Lines that show the example of a foreign function, until the check itself begins.
  std::array<char, 4096> example;
  Progress progress;
  int64_t forwards;
  /// The length of the JSON in `bytes`; 0 if that holds no call.
  std::size_t json_bytes;
  /// The latest forward's arguments: their JSON without the tensors' elements, and then the tensors.
  std::array<char, std::size_t{64} << 20> bytes;
};

/// A file in memory, closed at the end of its scope.
class MemoryFile {
 public:
  explicit MemoryFile(std::size_t size = 0);
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

/// A file that can seek, from `offset` to its end.
std::string read_all(int descriptor, std::size_t offset = 0);
void write_all(int descriptor, std::string_view text);

using MappedStatus = std::unique_ptr<WorkerStatus, void (*)(WorkerStatus*)>;
MappedStatus map_status(int descriptor);

}  // namespace backplane::gradcheck
