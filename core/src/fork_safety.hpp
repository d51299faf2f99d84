// Locks that a fork cannot leave locked. The child of a fork has only the thread that forked, so it would wait for
// ever for a lock that any other thread held at that moment.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace backplane::core {

/// For short sections of the core's own code. A fork waits until no thread is inside any of them.
class ShortMutex {
 public:
  void lock() noexcept;
  void unlock() noexcept;

 private:
  std::mutex mutex_;
};

/// A recursive lock for sections that run a host's or a plugin's code. That code may itself be waiting for the thread
/// that forks, so a fork cannot wait for it without limit. If the owner is missing from the child, lock() fails there.
class CallbackMutex {
 public:
  /// `activity` completes the sentence "another thread was ...".
  explicit constexpr CallbackMutex(const char* activity) : activity_(activity) {}

  void lock();
  void unlock() noexcept;
  /// Makes each fork wait for this lock, for up to a second. The lock must last for ever.
  void wait_before_forks() noexcept;

 private:
  static void before_fork() noexcept;
  static void after_fork() noexcept;
  static void after_fork_in_child() noexcept;
  [[gnu::constructor]] static void install_fork_handlers() noexcept;
  bool try_lock() noexcept;

  const char* activity_;
  /// The number of the thread that holds it, or 0.
  std::atomic<uint32_t> owner_ = 0;
  uint32_t depth_ = 0;
  CallbackMutex* next_awaited_ = nullptr;
  /// Whether the fork that is under way holds it.
  bool is_held_by_fork_ = false;
};

}  // namespace backplane::core
