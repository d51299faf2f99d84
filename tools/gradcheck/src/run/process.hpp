// Running one worker process to its end.
#pragma once

#include "cases/json.hpp"
#include "run/channel.hpp"

namespace backplane::gradcheck {

struct Death {
  bool hung = false;
  /// Such as "forward", "backward" or "loading".
  std::string phase;
  /// Such as "is killed by signal 11 (Segmentation fault)".
  std::string how;
  /// The last line that the process printed.
  std::string last_words;
};

struct WorkerOutcome {
  std::vector<Json> answers;
  /// None if it finished its job.
  std::optional<Death> death;
};

/// Kills the worker if one call takes more than `timeout` seconds. The worker's own {"error": ...} is thrown.
/// `witness` is the size of a Witness, and outlasts the worker so that the next one can read it.
WorkerOutcome run_worker(Json job, const MemoryFile& witness, double timeout);

}  // namespace backplane::gradcheck
