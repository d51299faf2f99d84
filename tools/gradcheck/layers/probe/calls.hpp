// Every call of the function under test passes here, to be counted, timed and interrupted.
#pragma once

#include <cstdint>
#include <functional>

namespace backplane::gradcheck {

/// Is notified of every call of the function or its backward, so that another process can time them.
class CallWatcher {
 public:
  virtual void enter(const char* phase) = 0;
  virtual void leave() = 0;

  static inline CallWatcher* current = nullptr;

 protected:
  ~CallWatcher() = default;
};

class WatchedCall {
 public:
  explicit WatchedCall(const char* phase) {
    if (CallWatcher::current != nullptr) CallWatcher::current->enter(phase);
  }
  WatchedCall(const WatchedCall&) = delete;
  WatchedCall& operator=(const WatchedCall&) = delete;
  ~WatchedCall() {
    if (CallWatcher::current != nullptr) CallWatcher::current->leave();
  }
};

/// Counts the forwards that this thread makes while it lives.
class ForwardCount {
 public:
  ForwardCount();
  int64_t value() const;

 private:
  int64_t start_;
};

/// While this lives, a forward on this thread first asks `should_stop`, and is an Error of the kind `interrupted` if
/// that says so. `should_stop` may be empty, and must outlive this.
class Interruptible {
 public:
  explicit Interruptible(const std::function<bool()>& should_stop);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

 private:
  const std::function<bool()>* outer_;
};

/// Comes before every forward.
void begin_forward();

/// Puts backplane's default random stream back to where it stood when this was made.
class RestoredRandomStream {
 public:
  RestoredRandomStream();
  RestoredRandomStream(const RestoredRandomStream&) = delete;
  RestoredRandomStream& operator=(const RestoredRandomStream&) = delete;
  ~RestoredRandomStream();

 private:
  uint64_t state_;
};

}  // namespace backplane::gradcheck
