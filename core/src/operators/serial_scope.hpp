#pragma once

namespace backplane::core {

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
