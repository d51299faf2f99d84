#include "command/platform.hpp"

#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <csignal>

namespace backplane::gradcheck {

void keep_freed_blocks() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
}

int create_memory_file(const char* label) { return memfd_create(label, MFD_CLOEXEC); }

std::filesystem::path program_file() { return std::filesystem::read_symlink("/proc/self/exe"); }

void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

unsigned usable_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? static_cast<unsigned>(CPU_COUNT(&cpus)) : 1;
}

}  // namespace backplane::gradcheck
