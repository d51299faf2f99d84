#include "cores.hpp"

#include <sched.h>

#include <algorithm>
#include <backplane/parallel.hpp>
#include <cstdlib>
#include <vector>

#include "world.hpp"

namespace backplane::mpi {

void share_cores(MPI_Comm ranks) {
  cpu_set_t mine;
  CPU_ZERO(&mine);
  sched_getaffinity(0, sizeof mine, &mine);

  MPI_Comm machine = MPI_COMM_NULL;
  int count = 0;
  check(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
  check(MPI_Comm_size(machine, &count));
  std::vector<cpu_set_t> neighbours(count);
  check(MPI_Allgather(&mine, sizeof mine, MPI_BYTE, neighbours.data(), sizeof mine, MPI_BYTE, machine));
  check(MPI_Comm_free(&machine));

  if (std::getenv("OMP_NUM_THREADS") != nullptr || threads() != CPU_COUNT(&mine)) return;
  const auto sharers = std::ranges::count_if(neighbours, [&](cpu_set_t common) {
    CPU_AND(&common, &common, &mine);
    return CPU_COUNT(&common) > 0;
  });
  set_threads(std::max(1, threads() / static_cast<int>(sharers)));
}

}  // namespace backplane::mpi
