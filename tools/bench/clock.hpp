#pragma once

#include <backplane/parallel.hpp>
#include <ctime>

namespace backplane::bench {

/// The seconds that `work` takes. On one thread they are that thread's CPU time, which leaves out other programs'.
template <class Work>
double seconds_of(const Work& work) {
  const auto now = [clock = threads() == 1 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC] {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  };
  const double start = now();
  work();
  return now() - start;
}

}  // namespace backplane::bench
