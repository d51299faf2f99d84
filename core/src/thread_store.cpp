#include "thread_store.hpp"

#include <pthread.h>

#include <backplane/error.hpp>
#include <memory>

namespace backplane::core {
namespace {

void end_store(void* ended) {
  const std::unique_ptr<ThreadStore> store(static_cast<ThreadStore*>(ended));
  this_thread.cache = nullptr;
  this_thread.last_error = "";
  store->blocks.clear();
}

// Made as the core is loaded, since a fork could catch a function's static half made.
pthread_key_t key;
const bool has_key = pthread_key_create(&key, end_store) == 0;

}  // namespace

ThreadStore& thread_store() {
  require(has_key, "the process has no key left for a thread's data");
  if (void* existing = pthread_getspecific(key)) return *static_cast<ThreadStore*>(existing);
  auto store = std::make_unique<ThreadStore>();
  if (pthread_setspecific(key, store.get()) != 0) throw std::bad_alloc();
  return *store.release();
}

}  // namespace backplane::core
