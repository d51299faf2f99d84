#include "kernels/thread_scratch.hpp"

#include <pthread.h>

#include <backplane/error.hpp>
#include <cstdlib>
#include <cstring>
#include <new>

namespace backplane::kernels {
namespace {

// Unlike a thread_local with a destructor, a key serves operators that run while their thread ends, and never waits for
// the dynamic loader's lock.
pthread_once_t key_once = PTHREAD_ONCE_INIT;
pthread_key_t scratch_key;
int key_error = 0;

[[gnu::noinline]] void* make_thread_scratch() {
  void* block = std::aligned_alloc(thread_scratch_alignment, thread_scratch_bytes);
  if (block == nullptr || pthread_setspecific(scratch_key, block) != 0) {
    std::free(block);
    throw std::bad_alloc();
  }
  // Loops prefetch beyond their buffers, which is slow on a page that was never touched.
  return std::memset(block, 0, thread_scratch_bytes);
}

}  // namespace

void* thread_scratch() {
  pthread_once(&key_once, [] { key_error = pthread_key_create(&scratch_key, std::free); });
  require(key_error == 0, "the process has used up its thread-specific keys, and a kernel needs one");
  void* block = pthread_getspecific(scratch_key);
  return block != nullptr ? block : make_thread_scratch();
}

}  // namespace backplane::kernels
