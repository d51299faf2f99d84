// Ways for a job to begin and to end, which jobs_test.py picks by name.
#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <backplane/mpi.hpp>
#include <csignal>
#include <iostream>

namespace bp = backplane;

namespace {

void say(const std::string& line) { std::cout << line + '\n' << std::flush; }

double count_ranks() { return bp::mpi::all_reduce(bp::scalar(1.0)).item(); }

void say_whether_mpi_started() {
  int started = 0;
  MPI_Initialized(&started);
  say(bp::message("started ", started != 0));
}

/// A message of the host's own is under way during the collective.
void run_inside_the_hosts_mpi(bool leave_early) {
  MPI_Init(nullptr, nullptr);
  int sum = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  count_ranks();
  const bool early = bp::mpi::rank() == 0;
  const auto start_own = [&] { MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request); };
  if (early) start_own();
  const double ranks = count_ranks();
  if (!early) start_own();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  say(bp::message("ranks ", ranks, ' ', sum));
  if (leave_early && early) count_ranks();
  MPI_Finalize();
}

/// Rank 1 goes, in the way named, while the others wait in a collective.
void lose_a_rank(const std::string& how) {
  count_ranks();
  if (bp::mpi::rank() != 1) {
    count_ranks();
    say("survived");
  } else if (how == "kill") {
    std::raise(SIGKILL);
  } else if (how != "return") {
    throw std::runtime_error("rank 1 gives up");
  }
}

void run(const std::string& scenario) {
  if (scenario == "load") {
    bp::load(std::filesystem::path(bp::standard_manifest()).replace_filename("libbackplane_mpi.so"));
    say_whether_mpi_started();
  } else if (scenario == "count") {
    say(bp::message("rank ", bp::mpi::rank(), " of ", count_ranks()));
    say_whether_mpi_started();
  } else if (scenario == "threads") {
    count_ranks();
    say(bp::message(bp::threads()));
  } else if (scenario == "fork") {
    // LLVM 16's OpenMP hangs as any forked child unloads it, so the child stops after the plugin's exit handler.
    static const pid_t parent = getpid();
    std::atexit([] {
      if (getpid() != parent) _exit(0);
    });
    count_ranks();
    if (bp::mpi::rank() == 0 && fork() == 0) return;
    wait(nullptr);
    say(bp::message("ranks ", count_ranks()));
  } else if (scenario.starts_with("host")) {
    run_inside_the_hosts_mpi(scenario == "host_returns");
  } else {
    lose_a_rank(scenario);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string scenario = argc > 1 ? argv[1] : "count";
  try {
    run(scenario);
  } catch (const std::exception& error) {
    if (scenario == "uncaught") throw;
    say(error.what());
    return scenario == "return" ? 0 : 1;
  }
}
