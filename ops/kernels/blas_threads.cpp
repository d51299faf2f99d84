#include "kernels/blas_threads.hpp"

#include <omp.h>

#include <algorithm>
#include <mutex>

// Null with another BLAS.
extern "C" {
[[gnu::weak]] int openblas_get_parallel();
[[gnu::weak]] int openblas_get_num_threads();
[[gnu::weak]] void openblas_set_num_threads(int count);
}

namespace backplane::kernels {
namespace {

/// The pthread build of OpenBLAS ignores OpenMP, and has one count for the whole process. Scopes that overlap get the
/// lowest count that any of them asked for, and never more than the host allows.
class SharedCount {
 public:
  static bool is_pthread_build() {
    constexpr int pthread_build = 1;
    return openblas_get_parallel != nullptr && openblas_get_parallel() == pthread_build;
  }

  void enter(int count) {
    const std::scoped_lock lock(mutex_);
    const int current = openblas_get_num_threads();
    if (scopes_++ == 0) saved_count_ = current;
    if (count < current) openblas_set_num_threads(count);
  }

  void leave() {
    const std::scoped_lock lock(mutex_);
    if (--scopes_ == 0 && openblas_get_num_threads() != saved_count_) openblas_set_num_threads(saved_count_);
  }

 private:
  std::mutex mutex_;
  int scopes_ = 0;
  int saved_count_ = 1;
};

SharedCount shared_count;

}  // namespace

BlasThreads::BlasThreads(int count) : saved_count_(omp_get_max_threads()), saved_dynamic_(omp_get_dynamic()) {
  // OpenBLAS's threads wait for each other, so it hangs if OpenMP grants fewer than it asked for.
  omp_set_dynamic(0);
  omp_set_num_threads(omp_get_max_active_levels() == 0 ? 1 : std::min(count, omp_get_thread_limit()));
  if (SharedCount::is_pthread_build()) shared_count.enter(count);
}

BlasThreads::~BlasThreads() {
  if (SharedCount::is_pthread_build()) shared_count.leave();
  omp_set_num_threads(saved_count_);
  omp_set_dynamic(saved_dynamic_);
}

}  // namespace backplane::kernels
