// The builds of a library for different CPUs, and which of them this one can run.
#pragma once

#include <string_view>
#include <vector>

namespace backplane::internal {

struct CpuLevel {
  /// As it stands in a file name, before the extension; empty for the baseline.
  std::string_view suffix;
  bool usable;
};

/// Best first. BACKPLANE_CPU_LEVEL (baseline, avx2 or avx512) rules out those above it.
std::vector<CpuLevel> cpu_levels();

}  // namespace backplane::internal
