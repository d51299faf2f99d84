#include "fork_safety.hpp"

#include <pthread.h>

#include <backplane/error.hpp>
#include <chrono>
#include <thread>
#include <utility>

namespace backplane::core {
namespace {

/// Each ShortMutex shares this while it is held, and a fork takes it alone. glibc's default lets readers pass a writer
/// that is waiting, so a section may nest another, or wait for a thread that enters one.
pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_INITIALIZER;

/// Held from before a fork until after it, since two threads may fork at once.
constinit std::mutex forking;
constinit CallbackMutex* first_awaited = nullptr;

constinit std::atomic<uint32_t> last_thread_number = 0;
constinit thread_local uint32_t own_number = 0;
/// In a child, the threads up to this number were the parent's. Of them only the one that forked is here.
constinit uint32_t last_thread_of_parent = 0;
constinit uint32_t forking_thread = 0;

uint32_t thread_number() { return own_number != 0 ? own_number : own_number = ++last_thread_number; }

}  // namespace

void ShortMutex::lock() noexcept {
  pthread_rwlock_rdlock(&fork_gate);
  mutex_.lock();
}

void ShortMutex::unlock() noexcept {
  mutex_.unlock();
  pthread_rwlock_unlock(&fork_gate);
}

bool CallbackMutex::try_lock() noexcept {
  uint32_t owner = 0;
  if (!owner_.compare_exchange_strong(owner, thread_number()) && owner != thread_number()) return false;
  ++depth_;
  return true;
}

void CallbackMutex::lock() {
  while (!try_lock()) {
    const uint32_t owner = owner_.load();
    if (owner == 0) continue;
    require(owner > last_thread_of_parent || owner == forking_thread,
            "this process was forked while another thread was ", activity_,
            ", which it left unfinished; fork before starting that, or after it has ended");
    owner_.wait(owner);
  }
}

void CallbackMutex::unlock() noexcept {
  if (--depth_ > 0) return;
  owner_ = 0;
  owner_.notify_all();
}

void CallbackMutex::wait_before_forks() noexcept {
  const std::scoped_lock lock(forking);
  next_awaited_ = std::exchange(first_awaited, this);
}

void CallbackMutex::before_fork() noexcept {
  using Clock = std::chrono::steady_clock;
  forking.lock();
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);
  for (CallbackMutex* each = first_awaited; each != nullptr; each = each->next_awaited_) {
    while (!(each->is_held_by_fork_ = each->try_lock()) && Clock::now() < deadline) std::this_thread::yield();
  }
  pthread_rwlock_wrlock(&fork_gate);
}

void CallbackMutex::after_fork() noexcept {
  for (CallbackMutex* each = first_awaited; each != nullptr; each = each->next_awaited_) {
    if (each->is_held_by_fork_) each->unlock();
  }
  forking.unlock();
}

void CallbackMutex::after_fork_in_child() noexcept {
  forking_thread = thread_number();
  last_thread_of_parent = last_thread_number;
  // The gate knows its writer by a thread id that has changed, and counts readers that are not here.
  fork_gate = PTHREAD_RWLOCK_INITIALIZER;
  after_fork();
}

void CallbackMutex::install_fork_handlers() noexcept {
  const auto in_parent = [] {
    pthread_rwlock_unlock(&fork_gate);
    after_fork();
  };
  pthread_atfork(before_fork, in_parent, after_fork_in_child);
}

}  // namespace backplane::core
