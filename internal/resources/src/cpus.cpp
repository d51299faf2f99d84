#include "resources/cpus.hpp"

#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <span>
#include <string>

namespace backplane::internal {
namespace {

namespace fs = std::filesystem;

bool openmp_binds_threads() {
  // Any call starts LLVM's runtime, which a host that never runs a team can do without.
  constexpr std::array variables{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
  return std::ranges::any_of(variables, [](const char* name) { return std::getenv(name) != nullptr; }) &&
         omp_get_proc_bind() != omp_proc_bind_false;
}

void add_places(cpu_set_t& cpus) {
  std::array<int, CPU_SETSIZE> ids{};
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const int count = omp_get_place_num_procs(place);
    if (count > CPU_SETSIZE) continue;
    omp_get_place_proc_ids(place, ids.data());
    for (const int id : std::span(ids).first(count)) CPU_SET(id, &cpus);
  }
}

std::string first_line(const fs::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

/// Of "150000 100000", the microseconds that may be used in each period, and the period's. No quota is "max" or -1.
int quota_in_cpus(const std::string& text) {
  char* rest = nullptr;
  const int64_t quota = std::strtoll(text.c_str(), &rest, 10);
  const int64_t period = std::strtoll(rest, nullptr, 10);
  if (quota <= 0 || period <= 0) return INT_MAX;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT_MAX));
}

int quota_of_version_2(const fs::path& group) { return quota_in_cpus(first_line(group / "cpu.max")); }

int quota_of_version_1(const fs::path& group) {
  return quota_in_cpus(first_line(group / "cpu.cfs_quota_us") + ' ' + first_line(group / "cpu.cfs_period_us"));
}

/// A container may be told its group's whole path, and have only that group mounted. So each tail of the path is tried.
int tightest_quota(const fs::path& mount, const fs::path& group, int (*quota_of)(const fs::path&)) {
  int tightest = quota_of(mount);
  for (auto first = group.begin(); first != group.end(); ++first) {
    fs::path folder = mount;
    std::error_code missing;
    for (auto name = first; name != group.end() && *name != ".."; ++name) {
      folder /= *name;
      if (!fs::is_directory(folder, missing)) break;
      tightest = std::min(tightest, quota_of(folder));
      if (std::next(name) == group.end()) return tightest;
    }
  }
  return tightest;
}

}  // namespace

cpu_set_t allowed_cpus() noexcept {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  if (openmp_binds_threads()) add_places(cpus);
  if (CPU_COUNT(&cpus) == 0 && sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
    // The machine has more CPUs than a set holds.
    for (int64_t id = sysconf(_SC_NPROCESSORS_ONLN) - 1; id >= 0; --id) CPU_SET(id, &cpus);
  }
  return cpus;
}

int allowed_cpu_count() noexcept {
  const cpu_set_t cpus = allowed_cpus();
  return std::max(1, CPU_COUNT(&cpus));
}

std::optional<int> cpu_quota(const fs::path& root) {
  fs::path group_1;
  fs::path group_2;
  // Lines such as "4:cpu,cpuacct:/jobs/7" for version 1, and "0::/jobs/7" for version 2.
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (controllers.empty()) group_2 = fs::path(group).relative_path();
    if ((',' + controllers + ',').find(",cpu,") != std::string::npos) group_1 = fs::path(group).relative_path();
  }
  const fs::path mounts = root / "sys/fs/cgroup";
  const int quota = std::min({tightest_quota(mounts, group_2, quota_of_version_2),
                              tightest_quota(mounts / "unified", group_2, quota_of_version_2),
                              tightest_quota(mounts / "cpu", group_1, quota_of_version_1),
                              tightest_quota(mounts / "cpu,cpuacct", group_1, quota_of_version_1)});
  return quota == INT_MAX ? std::nullopt : std::optional(quota);
}

int usable_cpus() noexcept {
  try {
    return std::min(allowed_cpu_count(), cpu_quota().value_or(INT_MAX));
  } catch (const std::bad_alloc&) {
    return 1;
  }
}

std::optional<int> threads_from_environment() noexcept {
  const char* text = std::getenv("OMP_NUM_THREADS");
  // A list has a number for each level of nesting.
  const int64_t count = text != nullptr ? std::strtoll(text, nullptr, 10) : 0;
  if (count < 1) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(count, INT_MAX));
}

}  // namespace backplane::internal
