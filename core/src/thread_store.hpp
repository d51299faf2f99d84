// What a thread owns. A thread_local object would not do: it ends before the destructors of static objects, and of
// older thread_local ones, which may still use backplane.
#pragma once

#include <string>

#include "tensor/memory.hpp"

namespace backplane::core {

struct ThreadStore {
  BlockCache blocks;
  std::string error;
  std::string formatted;
};

/// Made on first need. It is freed after the thread's thread_local objects, and never when the process exits.
ThreadStore& thread_store();

}  // namespace backplane::core
