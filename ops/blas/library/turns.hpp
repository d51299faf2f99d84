#pragma once

#include <semaphore.h>

#include <atomic>
#include <mutex>

namespace backplane::blas {

/// A semaphore that one thread can also lock as a whole, to work while no other has a turn. Taking a free turn takes no
/// lock, since the threads of a batch of small matrices do that all the time.
class Turns {
 public:
  Turns() { sem_init(&free_, 0, 0); }

  int count() const { return count_; }

  bool try_take() {
    // The semaphore is not fair, so newcomers would starve the thread that collects all turns.
    if (is_locked_) const std::scoped_lock wait(whole_);
    return sem_trywait(&free_) == 0;
  }
  void take() {
    // A signal interrupts it.
    while (sem_wait(&free_) != 0) {
    }
  }
  void give_back() { sem_post(&free_); }

  void lock() {
    whole_.lock();
    is_locked_ = true;
    for (int i = 0; i < count_; ++i) take();
  }
  /// Only while it is locked.
  void set_count(int count) { count_ = count; }
  void unlock() {
    for (int i = 0; i < count_; ++i) give_back();
    is_locked_ = false;
    whole_.unlock();
  }

 private:
  sem_t free_{};
  std::mutex whole_;
  std::atomic<int> count_ = 0;
  std::atomic<bool> is_locked_ = false;
};

}  // namespace backplane::blas
