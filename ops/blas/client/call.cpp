#include "blas/call.hpp"

#include <pthread.h>

#include <atomic>
#include <backplane/parallel.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <mutex>

#include "load.hpp"

namespace backplane::blas {
namespace {

constinit std::atomic<const Library*> loaded = nullptr;
constinit std::mutex loading;

const Library& library() {
  if (const Library* known = loaded.load(std::memory_order_acquire)) return *known;
  const std::scoped_lock lock(loading);
  if (loaded == nullptr) loaded = &load_library();
  return *loaded;
}

/// A child must not find the library half loaded. The library has handlers of its own, but a fork that began before it
/// was loaded does not run them.
[[gnu::constructor]] void watch_for_forks() {
  const auto before = [] {
    loading.lock();
    if (const Library* known = loaded) known->before_fork();
  };
  const auto after = [] {
    if (const Library* known = loaded) known->after_fork();
    loading.unlock();
  };
  pthread_atfork(before, after, after);
}

}  // namespace

Call::Call(double work, int64_t workspace) : library_(library()) {
  constexpr double min_threaded_work = 1 << 20;
  require(library_.enter(settings_, work < min_threaded_work ? 1 : threads(), workspace), ErrorKind::out_of_memory,
          "out of memory: a call of BLAS or LAPACK takes ", buffer_bytes >> 20, " MiB of address space");
}

// The routines under their Fortran names, hidden in the plugin, so that Armadillo's calls go to the library too.
#define BACKPLANE_FORWARD(name, arguments)                                                 \
  extern "C" void name##_(BOOST_PP_ENUM_PARAMS(arguments, void* word)) {                   \
    using Routine = void (*)(BOOST_PP_ENUM_PARAMS(arguments, void* word));                 \
    reinterpret_cast<Routine>(loaded.load()->name)(BOOST_PP_ENUM_PARAMS(arguments, word)); \
  }
BACKPLANE_BLAS_ROUTINES(BACKPLANE_FORWARD)

}  // namespace backplane::blas
