#include "command/platform.hpp"

#include <malloc.h>
#include <sched.h>

#include <cstdlib>

#include "resources/cpus.hpp"

namespace backplane::gradcheck {

void keep_freed_blocks() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
}

std::filesystem::path program_file() { return std::filesystem::read_symlink("/proc/self/exe"); }

void unbind_from_openmp_places() {
  // OpenMP has pinned this thread to the first place, and would pin every worker to that same one.
  const cpu_set_t cpus = internal::allowed_cpus();
  sched_setaffinity(0, sizeof cpus, &cpus);
  for (const char* name : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}) unsetenv(name);
}

}  // namespace backplane::gradcheck
