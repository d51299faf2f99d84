// OpenBLAS sizes its team by the calling thread's OpenMP settings, which belong to the host.
#pragma once

#include <omp.h>

#include <algorithm>

namespace backplane::kernels {

/// Gives BLAS and LAPACK `count` threads for a scope, and then puts the host's settings back.
/// Inside a parallel loop they run on one thread whatever the count.
class [[nodiscard]] BlasThreads {
 public:
  explicit BlasThreads(int count) {
    // OpenBLAS's threads wait for each other, so it hangs if OpenMP grants fewer than it asked for.
    omp_set_dynamic(0);
    omp_set_num_threads(omp_get_max_active_levels() == 0 ? 1 : std::min(count, omp_get_thread_limit()));
  }
  BlasThreads(const BlasThreads&) = delete;
  BlasThreads& operator=(const BlasThreads&) = delete;
  ~BlasThreads() {
    omp_set_num_threads(hosts_count_);
    omp_set_dynamic(hosts_dynamic_);
  }

 private:
  int hosts_count_ = omp_get_max_threads();
  int hosts_dynamic_ = omp_get_dynamic();
};

}  // namespace backplane::kernels
