// Running one worker process to its end.
#pragma once

#include "command/channel.hpp"
#include "formats/protocol.hpp"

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
};

struct WorkerOutcome {
  std::optional<Listing> listing;
  std::vector<OperatorResult> results;
  /// None if it finished its job.
  std::optional<Crash> crash;
};

/// Kills the worker if one call exceeds the job's timeout. Bad input that the worker finds is thrown as an Error.
/// `status_file` holds a WorkerStatus, and outlives the worker so that the next one can read it.
WorkerOutcome run_worker(Job job, const MemoryFile& status_file);

}  // namespace backplane::gradcheck
