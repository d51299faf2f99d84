#pragma once

namespace backplane::gradcheck {

/// The main function of a worker process, the only kind that runs plugins' code. formats/protocol.hpp has its jobs.
int worker_main();

}  // namespace backplane::gradcheck
