#include "platform.hpp"

#include <elf.h>
#include <glob.h>
#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <backplane/error.hpp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>

// The linker's name for the header of the object that this code is in.
extern "C" const ElfW(Ehdr) __ehdr_start;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

namespace backplane::core {
namespace {

template <class Record>
bool read_at(std::ifstream& file, std::size_t offset, Record& record) {
  return file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&record), sizeof record).good();
}

}  // namespace

void* allocate_pages(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  if (bytes < 2 * huge_page) return std::aligned_alloc(64, bytes);
  void* memory = nullptr;
  if (posix_memalign(&memory, huge_page, bytes) != 0) return nullptr;
  madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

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

bool looks_like_library(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::array<char, SELFMAG> magic{};
  return read_at(stream, 0, magic) && std::memcmp(magic.data(), ELFMAG, SELFMAG) == 0;
}

void check_library_file(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  require(stream.is_open(), "cannot be read: ", std::strerror(errno));
  require(looks_like_library(file), "is not a shared library");
  const std::size_t size = std::filesystem::file_size(file);
  ElfW(Ehdr) header{};
  require(read_at(stream, 0, header), "is truncated: it has only ", size, " bytes");
  require(header.e_ident[EI_CLASS] == __ehdr_start.e_ident[EI_CLASS] &&
              header.e_ident[EI_DATA] == __ehdr_start.e_ident[EI_DATA] && header.e_machine == __ehdr_start.e_machine,
          "is built for another architecture (ELF machine ", header.e_machine, ", where this is ",
          __ehdr_start.e_machine, ')');
  require(header.e_type == ET_DYN, "is not a shared library");
  // Mapping a segment beyond the file's end succeeds, and touching it kills the process.
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment{};
    require(read_at(stream, header.e_phoff + i * sizeof segment, segment) && segment.p_offset <= size &&
                segment.p_filesz <= size - segment.p_offset,
            "is truncated: its contents go beyond its ", size, " bytes");
  }
}

std::vector<std::filesystem::path> expand_pattern(const std::filesystem::path& folder, const std::string& pattern) {
  std::string escaped;
  for (const char c : folder.string()) {
    if (std::strchr("*?[\\", c) != nullptr) escaped += '\\';
    escaped += c;
  }
  glob_t matches{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&matches, globfree);
  // GLOB_NOSORT, because glob sorts by the locale.
  glob((std::filesystem::path(escaped) / pattern).c_str(), GLOB_NOSORT, nullptr, &matches);
  std::vector<std::filesystem::path> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  std::ranges::sort(paths);
  return paths;
}

}  // namespace backplane::core
