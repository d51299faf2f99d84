#include "platform.hpp"

#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <backplane/error.hpp>
#include <csignal>
#include <cstdlib>

namespace backplane::core {

void prefer_huge_pages(void* memory, std::size_t bytes) { madvise(memory, bytes, MADV_HUGEPAGE); }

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

std::vector<CpuLevel> cpu_levels() {
  std::vector<CpuLevel> levels;
  const char* variable = std::getenv("BACKPLANE_CPU_LEVEL");
  const std::string_view cap = variable != nullptr && *variable != '\0' ? variable : "avx512";
  require(cap == "baseline" || cap == "avx2" || cap == "avx512",
          "BACKPLANE_CPU_LEVEL must be baseline, avx2 or avx512, but is \"", cap, '"');
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512cd");
  levels.push_back({".avx512", avx512 && cap == "avx512"});
  levels.push_back({".avx2", avx2 && cap != "baseline"});
#endif
  levels.push_back({"", true});
  return levels;
}

}  // namespace backplane::core
