#pragma once

#include <backplane/api.hpp>
#include <cstdint>

namespace backplane {

/// The most threads that an operator uses. It starts as OMP_NUM_THREADS, or else the CPUs that the process may use.
inline int threads() { return static_cast<int>(api().option(BP_OPTION_THREADS)); }
inline void set_threads(int count) { detail::check(api().set_option(BP_OPTION_THREADS, count)); }

/// About the least number of simple element operations that is worth a thread.
inline constexpr int64_t default_grain = 32768;

/// The grain of a loop whose every step costs `work` simple element operations.
constexpr int64_t grain_for(int64_t work) { return work >= default_grain ? 1 : default_grain / (work > 0 ? work : 1); }

/// Runs body(begin, end) on parts of [0, count), each of at least `grain`, on the host's threads. The parts depend
/// only on these two numbers and threads(). An exception reaches the caller as an Error.
template <class Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
  const auto run = [](void* user, int64_t begin, int64_t end) noexcept {
    return detail::guarded([&] { (*static_cast<const Body*>(user))(begin, end); });
  };
  detail::check(api().parallel_for(count, grain, run, const_cast<Body*>(&body)));
}

}  // namespace backplane
