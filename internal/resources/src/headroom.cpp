#include "resources/headroom.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <span>
#include <string_view>

namespace backplane::internal {
namespace {

/// In bytes; 0 for the system's default. The variable holds a number and a unit, which is K if it is left out.
std::size_t openmp_stack_size() {
  const char* text = std::getenv("OMP_STACKSIZE");
  if (text == nullptr) text = std::getenv("GOMP_STACKSIZE");
  if (text == nullptr) return 0;
  char* unit = nullptr;
  const std::size_t number = std::strtoull(text, &unit, 10);
  while (*unit == ' ') ++unit;
  const std::size_t position = std::string_view("BbKkMmGg").find(*unit == '\0' ? 'K' : *unit);
  return position == std::string_view::npos ? 0 : number << (10 * (position / 2));
}

struct TrialThread {
  std::mutex* held_until_all_run;
  pthread_t handle;
  int64_t id;

  static void* run(void* argument) {
    auto& self = *static_cast<TrialThread*>(argument);
    self.id = syscall(SYS_gettid);
    const std::scoped_lock lock(*self.held_until_all_run);
    return nullptr;
  }

  void join() const {
    pthread_join(handle, nullptr);
    // It counts against a limit on tasks for a moment longer: until the kernel has forgotten its id. A debugger can put
    // that off for as long as it likes.
    constexpr int max_waits = 1000;
    for (int i = 0; i < max_waits && syscall(SYS_tgkill, getpid(), id, 0) == 0; ++i) usleep(20);
  }
};

}  // namespace

bool has_address_space(int64_t bytes) noexcept {
  // Without MAP_NORESERVE, Linux refuses one mapping that exceeds all memory, where it would grant the same in parts.
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

bool can_start_threads(int count) noexcept {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (const std::size_t size = openmp_stack_size(); size != 0) pthread_attr_setstacksize(&attributes, size);

  std::array<TrialThread, max_threads> threads;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  int started = 0;
  for (; started < count; ++started) {
    TrialThread& thread = threads[started];
    thread.held_until_all_run = &mutex;
    if (pthread_create(&thread.handle, &attributes, TrialThread::run, &thread) != 0) break;
  }
  // The C library too ends the process, if a thread finds no memory for a library's thread-local variables.
  const bool can = started == count && has_address_space((count + 1) * mebibyte);
  lock.unlock();
  for (const TrialThread& thread : std::span(threads).first(started)) thread.join();
  pthread_attr_destroy(&attributes);
  return can;
}

}  // namespace backplane::internal
