#pragma once

#include <utility>

namespace backplane::core {

/// Owns an object that C code has handed over together with its destructor.
class State {
 public:
  State() = default;
  State(void* object, void (*destroy)(void*)) : object_(object), destroy_(destroy) {}
  State(State&& other) noexcept
      : object_(std::exchange(other.object_, nullptr)), destroy_(std::exchange(other.destroy_, nullptr)) {}
  State& operator=(State other) noexcept {
    std::swap(object_, other.object_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~State() {
    if (destroy_ != nullptr) destroy_(object_);
  }

  void* get() const { return object_; }

 private:
  void* object_ = nullptr;
  void (*destroy_)(void*) = nullptr;
};

}  // namespace backplane::core
