#include "cores.hpp"

#include <sched.h>

#include <algorithm>
#include <backplane/parallel.hpp>
#include <vector>

#include "resources/cpus.hpp"
#include "world.hpp"

namespace backplane::mpi {

void share_cores(MPI_Comm ranks) {
  const cpu_set_t mine = internal::allowed_cpus();

  MPI_Comm machine = MPI_COMM_NULL;
  int count = 0;
  check(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
  check(MPI_Comm_size(machine, &count));
  std::vector<cpu_set_t> neighbours(count);
  check(MPI_Allgather(&mine, sizeof mine, MPI_BYTE, neighbours.data(), sizeof mine, MPI_BYTE, machine));
  check(MPI_Comm_free(&machine));

  if (internal::threads_from_environment() || threads() != internal::usable_cpus()) return;
  const auto sharers = std::ranges::count_if(neighbours, [&](cpu_set_t common) {
    CPU_AND(&common, &common, &mine);
    return CPU_COUNT(&common) > 0;
  });
  set_threads(std::max(1, threads() / static_cast<int>(sharers)));
}

}  // namespace backplane::mpi
