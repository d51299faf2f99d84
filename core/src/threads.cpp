#include "threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <utility>

#include "errors.hpp"
#include "floating_point_mode.hpp"
#include "ref.hpp"
#include "thread_state.hpp"

namespace backplane::core {
namespace {

constexpr int64_t max_threads = 1024;

constinit std::atomic<int64_t> chosen_threads = 0;
constinit std::atomic<bool> split_all = false;

int64_t nanoseconds() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1); }

/// OpenMP's threads spin while they wait. If other work keeps one of them from its core, a loop of microseconds takes a
/// whole time slice. So each caller adds up the time that threads have saved it. When that falls below zero, it runs
/// its loops serially for a while, and then tries threads again.
class ParallelBackoff {
 public:
  bool is_active(int64_t now) const { return now < serial_until_; }

  /// `busy` is the sum of the times that the parts took.
  void record(int64_t start, int64_t end, int64_t busy) {
    time_saved_ = std::min(time_saved_ + busy - (end - start), max_credit);
    if (time_saved_ >= 0) return;
    serial_until_ = end + backoff_time;
    time_saved_ = retry_credit;
  }

 private:
  static constexpr int64_t millisecond = 1'000'000;
  static constexpr int64_t max_credit = 100 * millisecond;
  static constexpr int64_t retry_credit = 10 * millisecond;
  static constexpr int64_t backoff_time = 200 * millisecond;

  int64_t time_saved_ = max_credit;
  int64_t serial_until_ = 0;
};

constinit thread_local ParallelBackoff backoff;

/// The settings of a loop's caller, which its threads take over.
struct Caller {
  Mode mode = this_thread.mode;
  CaptureWatch* capture_watch = this_thread.capture_watch;
  uint8_t watch_depth = this_thread.watch_depth;
  bool is_serial = this_thread.serial_calls > 0;
  FloatingPointMode arithmetic = FloatingPointMode::current();
};

/// Runs a part as its caller would, so that no result depends on which thread got it.
class PartScope {
 public:
  explicit PartScope(const Caller& caller) : mode_(caller.mode), watch_(caller.capture_watch, caller.watch_depth) {
    caller.arithmetic.impose();
    this_thread.in_parallel_loop = true;
    this_thread.in_serial_operators_loop = caller.is_serial;
  }
  PartScope(const PartScope&) = delete;
  PartScope& operator=(const PartScope&) = delete;
  ~PartScope() {
    this_thread.in_parallel_loop = this_thread.in_serial_operators_loop = false;
    own_arithmetic_.impose();
  }

 private:
  ModeScope mode_;
  WatchScope watch_;
  FloatingPointMode own_arithmetic_ = FloatingPointMode::current();
};

/// In the child of a fork, GNU OpenMP would wait for ever for the threads that the caller of fork had in its team.
[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { this_thread.is_forked_child = !is_single_threaded(); });
}

}  // namespace

int64_t thread_count() {
  if (this_thread.in_parallel_loop || this_thread.is_forked_child) return 1;
  if (const int64_t chosen = chosen_threads.load(std::memory_order_relaxed); chosen > 0) return chosen;
  static const int64_t from_environment = std::min<int64_t>(omp_get_max_threads(), max_threads);
  return from_environment;
}

void set_thread_count(int64_t count) {
  require(count >= 1 && count <= max_threads, "the number of threads must be from 1 to ", max_threads, ", not ", count);
  chosen_threads = count;
}

bool splits_all_loops() { return split_all.load(std::memory_order_relaxed); }
void set_split_all_loops(bool on) { split_all = on; }

void run_parallel(int64_t count, int64_t grain, bp_status (*body)(void*, int64_t, int64_t), void* user) {
  if (count <= 0) return;
  if (grain < 1 || splits_all_loops()) grain = 1;
  const int64_t parts = count / 2 < grain ? 1 : std::min(count / grain, thread_count());
  if (parts == 1) return run_callback([&] { return body(user, 0, count); });

  const Caller caller;
  const auto boundary = [&](int64_t part) { return count / parts * part + std::min(part, count % parts); };
  std::exception_ptr failure;
  int64_t failed_part = parts;
  const int64_t start = nanoseconds();
  const bool uses_threads = splits_all_loops() || !backoff.is_active(start);
  int64_t busy = 0;
  // The clause sets the team's size without touching the host's own OpenMP settings.
#pragma omp parallel for if (uses_threads) num_threads(static_cast<int>(parts)) schedule(static, 1) reduction(+ : busy)
  for (int64_t part = 0; part < parts; ++part) {
    const int64_t part_start = nanoseconds();
    const PartScope scope(caller);
    try {
      run_callback([&] { return body(user, boundary(part), boundary(part + 1)); });
    } catch (...) {
#pragma omp critical(backplane_failure)
      if (part < failed_part) {
        failed_part = part;
        failure = std::current_exception();
      }
    }
    busy += nanoseconds() - part_start;
  }
  if (uses_threads) backoff.record(start, nanoseconds(), busy);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace backplane::core
