#include "threads.hpp"

#include <omp.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "errors.hpp"
#include "thread_state.hpp"

namespace backplane::core {
namespace {

constexpr int64_t most_threads = 1024;

constinit std::atomic<int64_t> chosen_threads = 0;
constinit std::atomic<bool> split_all = false;

}  // namespace

int64_t thread_count() {
  if (const int64_t chosen = chosen_threads.load(std::memory_order_relaxed); chosen > 0) return chosen;
  static const int64_t from_environment = std::min<int64_t>(omp_get_max_threads(), most_threads);
  return from_environment;
}

void set_thread_count(int64_t count) {
  require(count >= 1 && count <= most_threads, "the number of threads must be from 1 to ", most_threads, ", not ",
          count);
  chosen_threads = count;
}

bool splits_all_loops() { return split_all.load(std::memory_order_relaxed); }
void set_split_all_loops(bool on) { split_all = on; }

void run_parallel(int64_t count, int64_t grain, bp_status (*body)(void*, int64_t, int64_t), void* user) {
  if (count <= 0) return;
  if (grain < 1 || splits_all_loops()) grain = 1;
  const int64_t parts = count / 2 < grain || this_thread.in_parallel_loop ? 1 : std::min(count / grain, thread_count());
  if (parts == 1) return run_callback([&] { return body(user, 0, count); });

  const Mode mode = this_thread.mode;
  const auto boundary = [&](int64_t part) { return count / parts * part + std::min(part, count % parts); };
  std::exception_ptr failure;
  int64_t failed_part = parts;
  // The clause sets the team's size without touching the host's own OpenMP settings.
#pragma omp parallel for num_threads(static_cast<int>(parts)) schedule(static, 1)
  for (int64_t part = 0; part < parts; ++part) {
    const ModeScope scope(mode);
    this_thread.in_parallel_loop = true;
    try {
      run_callback([&] { return body(user, boundary(part), boundary(part + 1)); });
    } catch (...) {
#pragma omp critical(backplane_failure)
      if (part < failed_part) {
        failed_part = part;
        failure = std::current_exception();
      }
    }
    this_thread.in_parallel_loop = false;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace backplane::core
