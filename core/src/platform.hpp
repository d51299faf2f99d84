// The services of Linux and x86 that the core and the tools use.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>
#include <vector>

namespace backplane::core {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;
/// For memory that starts on a huge page.
void prefer_huge_pages(void* memory, std::size_t bytes);

/// Makes malloc keep large blocks that are freed, where it would map and unmap each.
void keep_freed_blocks();

/// The descriptor of a new file in memory, closed on exec; -1, with errno set, if there is none.
int create_memory_file(const char* label);

/// The file of the running program.
std::filesystem::path program_file();
/// Makes this process die with its parent, whatever it then does to signals.
void die_with_parent();
/// The CPUs that this process may run on.
unsigned usable_cpus();

struct CpuLevel {
  /// As it stands in a file name, before the extension; empty for the baseline.
  std::string_view suffix;
  bool usable;
};

/// Best first. BACKPLANE_CPU_LEVEL (baseline, avx2 or avx512) rules out those above it.
std::vector<CpuLevel> cpu_levels();

}  // namespace backplane::core
