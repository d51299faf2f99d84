#include "cpu_levels.hpp"

#include <backplane/error.hpp>
#include <cstdlib>

namespace backplane::internal {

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

}  // namespace backplane::internal
