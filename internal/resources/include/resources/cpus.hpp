// How many CPUs this process may use.
#pragma once

#include <sched.h>

#include <filesystem>
#include <optional>

namespace backplane::internal {

/// The CPUs that the calling thread's team may run on. That is its affinity, unless OpenMP binds threads: OpenMP has
/// then pinned it to one place, and gives the team all the places.
cpu_set_t allowed_cpus() noexcept;
int allowed_cpu_count() noexcept;

/// The tightest quota of this process's cgroup and its ancestors, in CPUs, rounded up. `root` holds proc/ and sys/.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

/// The allowed CPUs, or the quota if that is less.
int usable_cpus() noexcept;

/// What OMP_NUM_THREADS gives the outermost teams, if it is set and valid.
std::optional<int> threads_from_environment() noexcept;

}  // namespace backplane::internal
