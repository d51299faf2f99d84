// Running one worker process to its end.
#pragma once

#include "formats/protocol.hpp"
#include "worker/channel.hpp"

namespace backplane::gradcheck {

/// How a worker ended, if it did not finish its job. A hang counts too.
struct Crash {
  bool hung = false;
  /// Such as "forward", "backward" or "loading".
  std::string phase;
  /// Such as "is killed by signal 11 (Segmentation fault)".
  std::string how;
  /// The last line that the process printed.
  std::string last_output;
  /// For `backtrace_lines` or `traceback_lines`.
  std::string backtrace;
};

struct WorkerOutcome {
  std::optional<Listing> listing;
  std::vector<OperatorResult> results;
  /// None if it finished its job.
  std::optional<Crash> crash;
};

/// Is told of a worker while it runs. Either may be empty.
struct WorkerListener {
  /// Is called many times a second, with the answers so far.
  std::function<void(const WorkerOutcome& so_far, const Progress& progress)> on_progress{};
  std::function<void(const std::string& line)> on_output{};
};

/// Kills the worker if one call exceeds the job's timeout. Bad input that the worker finds is thrown as an Error.
/// `status_file` holds a WorkerStatus, and outlives the worker so that the next one can read it.
WorkerOutcome run_worker(Job job, const MemoryFile& status_file, const WorkerListener& listener = {});

/// Does a worker's job in this process, with no timeout, and then repeats each failing call for a debugger.
WorkerOutcome run_in_process(const Job& job, const WorkerListener& listener);

}  // namespace backplane::gradcheck
