// The jobs that run plugins' code. formats/protocol.hpp lists them.
#pragma once

#include "formats/protocol.hpp"
#include "worker/channel.hpp"

namespace backplane::gradcheck {

/// Whether each failing call is repeated for a debugger.
enum class Debugging : bool { off, on };

/// Bad input is an Error.
void do_job(const Job& job, WorkerStatus& status, Debugging debugging, const std::function<void(Answer)>& send);

/// The main function of a worker process.
int worker_main();

}  // namespace backplane::gradcheck
