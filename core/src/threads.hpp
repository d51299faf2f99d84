#pragma once

#include <backplane/abi.h>

namespace backplane::core {

int64_t thread_count();
void set_thread_count(int64_t count);
bool splits_all_loops();
void set_split_all_loops(bool on);

/// abi.h's parallel_for.
void run_parallel(int64_t count, int64_t grain, bp_status (*body)(void*, int64_t, int64_t), void* user);

/// Keeps operators that are not thread-safe apart. They share one lock, since they may share state and call each other.
class SerialScope {
 public:
  explicit SerialScope(bool is_needed) : locked_(is_needed) {
    if (locked_) [[unlikely]]
      lock();
  }
  SerialScope(const SerialScope&) = delete;
  SerialScope& operator=(const SerialScope&) = delete;
  ~SerialScope() {
    if (locked_) [[unlikely]]
      unlock();
  }

 private:
  [[gnu::noinline]] static void lock();
  [[gnu::noinline]] static void unlock() noexcept;

  const bool locked_;
};

}  // namespace backplane::core
